"""An optimizer that evens out each gradient matrix's singular values, as Muon does (Jordan et al.
2024).

A GAN's gradients are dominated by a few coarse directions, such as overall colour. With all
directions moving at one speed, eyes and fingers are learned along with outlines.
"""

from typing import Any

import tensorflow as tf
from tf_keras.optimizers import legacy as optimizers

GradientsAndVariables = list[tuple[tf.Tensor, tf.Variable]]

# Each round maps a singular value s to a·s + b·s³ + c·s⁵. Four take all from 0.01 to about 1.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ROUNDS = 4


def orthogonalised(gradient: tf.Tensor) -> tf.Tensor:
    """The same singular vectors, with the last axis as the columns and the rest as the rows."""
    matrix = tf.reshape(gradient, [-1, gradient.shape[-1]])
    matrix /= tf.reduce_max(tf.abs(matrix)) + 1e-30  # so that its fourth power stays in range
    is_tall = matrix.shape[0] > matrix.shape[1]
    # The rounds work on the smaller Gram matrix, so only two products have the gradient's size.
    gram = tf.matmul(matrix, matrix, transpose_a=is_tall, transpose_b=not is_tall)
    bound = tf.norm(gram) + 1e-30  # on the largest squared singular value
    gram, identity = gram / bound, tf.eye(gram.shape[0])
    product = identity * tf.math.rsqrt(bound)
    for done in range(1, _ROUNDS + 1):
        factor = _A * identity + _B * gram + _C * (gram @ gram)
        product = factor @ product
        gram = factor @ gram @ factor if done < _ROUNDS else gram
    return tf.reshape(matrix @ product if is_tall else product @ matrix, gradient.shape)


def _is_matrix(tensor: tf.Tensor) -> bool:
    return bool(tensor.shape.rank > 1 and tensor.shape[-1] > 1)


def _direction(gradient: tf.Tensor) -> tf.Tensor:
    """Its entries are of size 1, as those of Adam's steps are."""
    matrix = orthogonalised(gradient)
    return matrix * tf.math.rsqrt(tf.reduce_mean(tf.square(matrix)) + 1e-30)


def _transform(summed: GradientsAndVariables) -> GradientsAndVariables:
    gradients = [_direction(g) if _is_matrix(g) else g for g, _ in summed]
    if isinstance(tf.distribute.get_strategy(), tf.distribute.MultiWorkerMirroredStrategy):
        # Machines may round a matrix product differently, and their weights must stay equal.
        gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
    return list(zip(gradients, (weight for _, weight in summed), strict=True))


class Orthogonal(optimizers.Adam):
    """Matrices step along their orthogonalised gradient. Biases are left to Adam."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        # A transformer sees the sum over replicas.
        super().__init__(*arguments, gradient_transformers=[_transform], **keywords)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any) -> Any:
        if not _is_matrix(var):
            return super()._resource_apply_dense(grad, var, apply_state)
        rate, last = apply_state[var.device, var.dtype.base_dtype]["lr_t"], self.get_slot(var, "m")
        # Optimism (Daskalakis et al. 2018): expecting the change to go on damps the two networks'
        # circling of each other.
        var.assign_sub(rate * (2 * grad - last))
        return last.assign(grad, read_value=False)
