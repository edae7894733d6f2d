"""A peer, written from the published settings of keras.io's WGAN-GP example."""

import time

import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

from benchmarks.speed import quality
from benchmarks.speed.training import PEER_LOOKS, Curve, sample
from trainer.pair import to_pixels, to_unit_range
from trainer.step import losses

BATCH, LATENT, CRITIC_STEPS, PENALTY_WEIGHT = 512, 128, 3, 10


def networks() -> tuple[keras.Model, keras.Model]:
    grow = [keras.Input([LATENT]), layers.Dense(4 * 4 * 256, use_bias=False)]
    grow += [layers.BatchNormalization(), layers.LeakyReLU(0.2), layers.Reshape((4, 4, 256))]
    for channels in (128, 64, 1):
        grow += [layers.UpSampling2D(), layers.Conv2D(channels, 3, padding="same", use_bias=False)]
        grow += [layers.BatchNormalization()]
        grow += [layers.LeakyReLU(0.2) if channels > 1 else layers.Activation("tanh")]
    shrink = [keras.Input([28, 28, 1]), layers.ZeroPadding2D(2)]
    for channels in (64, 128, 256, 512):
        shrink += [layers.Conv2D(channels, 5, 2, "same"), layers.LeakyReLU(0.2)]
        shrink += [layers.Dropout(0.3)] if channels in (128, 256) else []
    generator = keras.Sequential([*grow, layers.Cropping2D(2)])
    critic = keras.Sequential([*shrink, layers.Flatten(), layers.Dropout(0.2), layers.Dense(1)])
    assert (generator.count_params(), critic.count_params()) == (910_660, 4_305_409)  # as published
    return generator, critic


def curve() -> Curve:
    keras.utils.set_random_seed(0)
    generator, critic = networks()
    optimizers = {net: keras.optimizers.legacy.Adam(2e-4, 0.5, 0.9) for net in (generator, critic)}
    images = to_unit_range(sample())

    def score(some: tf.Tensor) -> tf.Tensor:
        return critic(some, training=True)[:, 0]

    def generate() -> tf.Tensor:
        return generator(tf.random.normal([BATCH, LATENT]), training=True)

    @tf.function(autograph=False)
    def step() -> None:
        real = tf.gather(images, tf.random.uniform([BATCH], 0, len(images), tf.int32))
        for _ in range(CRITIC_STEPS):
            fake = generate()
            between = losses.interpolate(real, fake, tf.random.uniform([BATCH]))
            with tf.GradientTape() as tape:
                penalty = losses.gradient_penalty(losses.gradient_norms(score, between))
                loss = tf.reduce_mean(score(fake) - score(real) + PENALTY_WEIGHT * penalty)
            optimizers[critic].minimize(loss, critic.trainable_weights, tape=tape)
        with tf.GradientTape() as tape:
            loss = -tf.reduce_mean(score(generate()))
        optimizers[generator].minimize(loss, generator.trainable_weights, tape=tape)

    traced, seconds, points = step.get_concrete_function(), 0.0, []
    for look in PEER_LOOKS:
        while seconds < look:
            started = time.monotonic()
            traced()
            seconds += time.monotonic() - started
        # Eagerly, because oneDNN cannot fuse a batch normalisation with the tanh after it.
        latents = tf.split(tf.random.stateless_normal([quality.SAMPLES, LATENT], [0, 0]), 10)
        samples = np.concatenate([to_pixels(generator(some, training=False)) for some in latents])
        points.append((seconds, quality.distance(samples)))
    return points
