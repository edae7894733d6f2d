"""The paper's toy experiments: a critic in the plane, against the data plus noise."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras.optimizers import legacy as optimizers

from trainer.step import losses

Distribution = Callable[[np.random.Generator, int], np.ndarray]

_WIDTH = 512
_PENALTY_WEIGHT = 0.1
_RATE = 5e-4  # five to ten times the papers', for both methods, so that minutes are enough


def _eight_gaussians(random: np.random.Generator, count: int) -> np.ndarray:
    angles = random.integers(8, size=count) * np.pi / 4
    centres = np.sqrt(2) * np.stack([np.cos(angles), np.sin(angles)], 1)
    return random.normal(centres, 0.015)


def _twenty_five_gaussians(random: np.random.Generator, count: int) -> np.ndarray:
    return random.normal(random.integers(-2, 3, (count, 2)) / np.sqrt(2), 0.018)


def swiss_roll(random: np.random.Generator, count: int) -> np.ndarray:
    """Draws `count` points in the plane from a noisy spiral."""
    turns = random.uniform(1.5 * np.pi, 4.5 * np.pi, (count, 1))
    return random.normal(turns * np.hstack([np.cos(turns), np.sin(turns)]), 0.25) / 7.5


DISTRIBUTIONS: dict[str, Distribution] = {
    "8 Gaussians": _eight_gaussians,
    "25 Gaussians": _twenty_five_gaussians,
    "Swiss roll": swiss_roll,
}


def batch(
    data: Distribution, random: np.random.Generator, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Returns real points, and fake ones: the data plus unit noise, as a fixed generator."""
    return data(random, count).astype(np.float32), random.normal(data(random, count)).astype(
        np.float32
    )


def train(
    data: Distribution, clip: float | None, depth: int, steps: int, batch_size: int
) -> keras.Model:
    """Trains and returns a critic, with weight clipping, or with the penalty if `clip` is None."""
    keras.utils.set_random_seed(0)
    hidden = [
        keras.layers.Dense(_WIDTH, "relu", kernel_initializer="he_uniform") for _ in range(depth)
    ]
    critic = keras.Sequential([keras.Input([2]), *hidden, keras.layers.Dense(1)])
    optimizer = optimizers.RMSprop(_RATE) if clip else optimizers.Adam(_RATE / depth, 0.5, 0.9)

    @tf.function(autograph=False)
    def step(real: tf.Tensor, fake: tf.Tensor, mix: tf.Tensor) -> None:
        with tf.GradientTape() as tape:
            loss = -losses.wasserstein_gap(*tf.split(critic(tf.concat([real, fake], 0))[:, 0], 2))
            if not clip:
                norms = losses.gradient_norms(critic, losses.interpolate(real, fake, mix))
                loss += _PENALTY_WEIGHT * losses.gradient_penalty(norms)
            loss = tf.reduce_mean(loss)
        optimizer.minimize(loss, critic.trainable_weights, tape=tape)
        if clip:
            for weight in critic.trainable_weights:
                weight.assign(losses.clipped(weight, clip))

    random = np.random.default_rng(0)
    for _ in range(steps):
        step(*batch(data, random, batch_size), random.random(batch_size, np.float32))
    return critic
