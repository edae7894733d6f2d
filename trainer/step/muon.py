"""An optimizer that evens out each gradient matrix's singular values, as Muon does (Jordan et al.
2024).

A GAN's gradients are dominated by a few coarse directions, such as overall colour. With all
directions moving at one speed, eyes and fingers are learned along with outlines.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tf_keras.optimizers import legacy as optimizers

GradientsAndVariables = list[tuple[tf.Tensor, tf.Variable]]

# Each round maps a singular value s to a·s + b·s³ + c·s⁵. Four take all from 0.01 to about 1.
_A, _B, _C = 3.4445, -4.7750, 2.0315
_ROUNDS = 4


def orthogonalised(gradient: tf.Tensor, exact_products: bool = False) -> tf.Tensor:
    """Returns the gradient with the same singular vectors, and singular values evened to about 1.

    The last axis is taken as the columns, and the rest as the rows. With `exact_products`, the
    rounds work on the small Gram matrix alone, which saves six products of the gradient's size.
    That squares its condition number: it needs all of float32, and an accelerator rounds a
    product's operands to bfloat16 or TF32.
    """
    matrix = tf.reshape(gradient, [-1, gradient.shape[-1]])
    matrix /= tf.reduce_max(tf.abs(matrix)) + 1e-30  # so that its fourth power stays in range
    is_tall = matrix.shape[0] > matrix.shape[1]

    def gram_of(x: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, x, transpose_a=is_tall, transpose_b=not is_tall)

    def times(x: tf.Tensor, square: tf.Tensor) -> tf.Tensor:
        return tf.matmul(x, square) if is_tall else tf.matmul(square, x)

    gram = gram_of(matrix)
    bound = tf.norm(gram) + 1e-30  # on the largest squared singular value
    gram /= bound
    if exact_products:
        identity = tf.eye(gram.shape[0])
        product = identity * tf.math.rsqrt(bound)
        for done in range(1, _ROUNDS + 1):
            factor = _A * identity + _B * gram + _C * (gram @ gram)
            product = factor @ product
            gram = factor @ gram @ factor if done < _ROUNDS else gram
        return tf.reshape(times(matrix, product), gradient.shape)
    matrix *= tf.math.rsqrt(bound)
    for done in range(1, _ROUNDS + 1):
        matrix = _A * matrix + times(matrix, _B * gram + _C * (gram @ gram))
        gram = gram_of(matrix) if done < _ROUNDS else gram
    return tf.reshape(matrix, gradient.shape)


def _is_matrix(tensor: tf.Tensor) -> bool:
    return bool(tensor.shape.rank > 1 and tensor.shape[-1] > 1)


def _directions(gradients: list[tf.Tensor], exact_products: bool) -> list[tf.Tensor]:
    """A matrix's entries come out of size 1, as those of Adam's steps are."""

    def direction(gradient: tf.Tensor) -> tf.Tensor:
        matrix = orthogonalised(gradient, exact_products)
        return matrix * tf.math.rsqrt(tf.reduce_mean(tf.square(matrix)) + 1e-30)

    return [direction(gradient) if _is_matrix(gradient) else gradient for gradient in gradients]


def _transform(
    directions: Callable[[list[tf.Tensor]], list[tf.Tensor]], summed: GradientsAndVariables
) -> GradientsAndVariables:
    gradients = directions([gradient for gradient, _ in summed])
    if isinstance(tf.distribute.get_strategy(), tf.distribute.MultiWorkerMirroredStrategy):
        # Machines may round a matrix product differently, and their weights must stay equal.
        gradients = tf.distribute.get_replica_context().all_reduce("MEAN", gradients)
    return list(zip(gradients, (weight for _, weight in summed), strict=True))


class Muon(optimizers.Adam):
    """Steps each matrix along its orthogonalised gradient, and leaves biases to Adam."""

    def __init__(
        self, *arguments: Any, exact_products: bool = False, xla: bool = False, **keywords: Any
    ) -> None:
        directions: Any = functools.partial(_directions, exact_products=exact_products)
        if xla:  # or a GPU launches hundreds of small kernels a step
            directions = tf.function(directions, jit_compile=True, autograph=False)
        # A transformer sees the sum over replicas.
        transformers = [functools.partial(_transform, directions)]
        super().__init__(*arguments, gradient_transformers=transformers, **keywords)

    def _create_slots(self, var_list: list[tf.Variable]) -> None:
        for weight in var_list:
            for slot in ("m",) if _is_matrix(weight) else ("m", "v"):
                self.add_slot(weight, slot)

    def _resource_apply_dense(self, grad: tf.Tensor, var: tf.Variable, apply_state: Any) -> Any:
        if not _is_matrix(var):
            return super()._resource_apply_dense(grad, var, apply_state)
        # Inside a TPU's program a variable has no device, and so no prepared state.
        key = var.device, var.dtype.base_dtype
        rate = (apply_state.get(key) or self._fallback_apply_state(*key))["lr_t"]
        last = self.get_slot(var, "m")
        # Optimism (Daskalakis et al. 2018): expecting the change to go on damps the two networks'
        # circling of each other.
        var.assign_sub(rate * (2 * grad - last))
        return last.assign(grad, read_value=False)
