"""The losses of WGAN-GP (Gulrajani et al. 2017), one value per example, in float32."""

from collections.abc import Callable

import tensorflow as tf

Critic = Callable[[tf.Tensor], tf.Tensor]  # [n, ...] to [n]

# The square root has no derivative at zero, where a constant critic's gradient lies.
_NORM_EPSILON = 1e-12


def wasserstein_gap(real_scores: tf.Tensor, fake_scores: tf.Tensor) -> tf.Tensor:
    """Returns each real score minus its fake one (equation 2).

    Its mean estimates the Wasserstein distance; the critic maximises it.
    """
    return tf.cast(real_scores, tf.float32) - tf.cast(fake_scores, tf.float32)


def generator_loss(fake_scores: tf.Tensor) -> tf.Tensor:
    """Returns the generator's loss, which is minus the critic's score (algorithm 1, line 12)."""
    return -tf.cast(fake_scores, tf.float32)


def interpolate(real: tf.Tensor, fake: tf.Tensor, mix: tf.Tensor) -> tf.Tensor:
    """Returns one point on each line from fake to real (algorithm 1, line 6).

    `mix` is [n], in [0, 1].
    """
    mix = tf.reshape(mix, [-1] + [1] * (real.shape.rank - 1))
    return mix * real + (1 - mix) * fake


def gradient_norms(critic: Critic, points: tf.Tensor) -> tf.Tensor:
    """Returns ‖∇ critic‖ at each point, differentiable in the weights under an outer tape."""
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(points)
        scores = critic(points)
    gradients = tape.gradient(scores, points, unconnected_gradients=tf.UnconnectedGradients.ZERO)
    squares = tf.square(tf.cast(gradients, tf.float32))
    return tf.sqrt(tf.reduce_sum(squares, list(range(1, points.shape.rank))) + _NORM_EPSILON)


def gradient_penalty(norms: tf.Tensor) -> tf.Tensor:
    """Returns (norm − 1)² for each gradient norm: equation 3's penalty, before its weight λ."""
    return tf.square(norms - 1)


def clipped(weight: tf.Tensor, clip: float) -> tf.Tensor:
    """Returns the weight clipped to ±`clip` (Arjovsky et al. 2017, algorithm 1, line 7).

    This is the constraint that the penalty replaces.
    """
    return tf.clip_by_value(weight, -clip, clip)


def replica_share(per_example: tf.Tensor, global_batch_size: int) -> tf.Tensor:
    """Returns this replica's part of the global mean, so that summed gradients are the mean's."""
    return tf.nn.compute_average_loss(per_example, global_batch_size=global_batch_size)
