"""Tries a pair of networks before training, by what they do and not by their layers' names."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from trainer.errors import InputError
from trainer.networks.pair import Networks


def verify(networks: Networks, replicas: int) -> None:
    """Refuses networks that would make the penalty wrong, or N replicas differ from one."""
    spec, labels = networks.spec, tf.zeros([4], tf.int32)
    latents = tf.random.stateless_normal([4, spec.latent_size], [0, 0])
    images = tf.random.stateless_uniform([4, *spec.image_shape], [0, 1], -1, 1)

    def generate(latents: tf.Tensor) -> tf.Tensor:
        return networks.generate(latents, labels, training=True)

    def score(images: tf.Tensor) -> tf.Tensor:
        return networks.score(images, labels)

    def first_changes(
        call: Callable[[tf.Tensor], tf.Tensor], batch: tf.Tensor, others: float
    ) -> bool:
        changed = tf.concat([batch[:1], batch[1:] * others], 0)
        return not np.allclose(call(batch)[0], call(changed)[0], rtol=1e-4, atol=1e-7)

    problem = ""
    if tuple(made := generate(latents).shape[1:]) != spec.image_shape:
        problem = (
            f"the generator makes {list(made)} images, and the data is {list(spec.image_shape)}"
        )
    elif score(images).shape != [4]:
        problem = "the critic must give one score per image"
    elif first_changes(generate, latents, 1) or first_changes(score, images, 1):
        problem = (
            "a network draws random numbers, so runs could not be repeated. Remove its dropout"
        )
    elif first_changes(score, images, 3) and (replicas > 1 or not spec.weight_clipping):
        problem = (
            "one image's score depends on the others in its batch. Use layer normalisation in "
            "the critic"
        )
    elif first_changes(generate, latents, 3) and replicas > 1:
        problem = (
            "one generated image depends on the others in its batch, so several replicas would "
            "not train what one does. Use layer or group normalisation, or one replica"
        )
    if problem:
        raise InputError(f"train.network: {problem}.")
