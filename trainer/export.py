"""Writes the averaged generator as a SavedModel that plain TensorFlow can serve."""

import os
from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf

from trainer import blocks, description, files
from trainer.networks.pair import Networks, to_pixels

_SEED_STREAM = 0x5EED  # the second half of the random key; changing it changes every image
_STATISTICS_BATCHES = 700  # leaves 0.1% of the old value at Keras's momentum of 0.99
_BLOCK, _MOST_PIXELS_IN_BLOCKS = 8, 64 * 64


def latent_of_seed(seed: tf.Tensor, size: int) -> tf.Tensor:
    """`seed` is an int64 scalar."""
    return tf.random.stateless_normal([size], [seed, _SEED_STREAM])


def _refresh_batch_statistics(networks: Networks) -> None:
    """Averaged weights were never run in training, so moving statistics do not fit them."""
    spec = networks.spec

    @tf.function
    def run_batches() -> None:
        for index in tf.range(_STATISTICS_BATCHES):
            latents = tf.random.stateless_normal([64, spec.latent_size], [index, 0])
            labels = tf.random.stateless_uniform(
                [64], [index, 1], 0, max(1, spec.classes), tf.int32
            )
            networks.generate(latents, labels, training=True)

    run_batches()


def _block_size(networks: Networks) -> int:
    """A lone image costs a whole block, which pays only while an op's overhead outweighs its work.

    A user's own layers may look at the other examples, so they are given none.
    """
    height, width, _ = networks.spec.image_shape
    return _BLOCK if networks.is_built_in and height * width <= _MOST_PIXELS_IN_BLOCKS else 1


def _traced(function: Callable[..., Any], first: tf.TensorSpec, classes: int) -> Any:
    label = [tf.TensorSpec([None], tf.int64, "label")] if classes else []
    return tf.function(function, autograph=False, input_signature=[first, *label])


def _plain(networks: Networks) -> Any:
    """`from_latent` without its loop and its checks, for other runtimes' converters."""

    def plain(latent: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        return {"image": to_pixels(networks.generate(latent, label, training=False))}

    latent = tf.TensorSpec([None, networks.spec.latent_size], tf.float32, "latent")
    return _traced(plain, latent, networks.spec.classes)


def _signatures(networks: Networks) -> dict[str, Callable[..., dict[str, tf.Tensor]]]:
    spec = networks.spec
    block = tf.TensorSpec([_block_size(networks), *spec.image_shape], tf.uint8)

    def draw(latents: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        images = networks.generate(latents, labels, training=False)
        return to_pixels(
            tf.debugging.check_numerics(images, "The generator's output is not finite")
        )

    def from_latents(keys: tf.Tensor, latents: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        if labels is None:
            labels = tf.zeros_like(keys)
        else:
            tf.debugging.assert_equal(tf.size(labels), tf.shape(latents)[0], "Give one label each.")
            known = tf.reduce_all((labels >= 0) & (labels < spec.classes))
            tf.debugging.Assert(known, [f"A label must be from 0 to {spec.classes - 1}."])
        return blocks.drawn(draw, block, keys, latents, labels)

    def serving_default(seed: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        latents = tf.map_fn(
            lambda one: latent_of_seed(one, spec.latent_size),
            seed,
            fn_output_signature=tf.TensorSpec([spec.latent_size]),
        )
        return {"image": from_latents(seed, latents, label)}

    def png(seed: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        images = serving_default(seed, label)["image"]
        return {"png_bytes": tf.map_fn(tf.io.encode_png, images, fn_output_signature=tf.string)}

    def from_latent(latent: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        return {"image": from_latents(blocks.key_of_latents(latent), latent, label)}

    seed = tf.TensorSpec([None], tf.int64, "seed")
    latent = tf.TensorSpec([None, spec.latent_size], tf.float32, "latent")
    return {
        function.__name__: _traced(function, first, spec.classes).get_concrete_function()
        for function, first in ((serving_default, seed), (png, seed), (from_latent, latent))
    }


def export(networks: Networks, labels: Sequence[str], folder: str) -> None:
    """`networks` are float32, outside any strategy, and hold the weights to serve."""
    if networks.generator.non_trainable_weights:
        _refresh_batch_statistics(networks)
    module = tf.Module()
    module.weights = list(networks.generator.weights)
    module.plain = _plain(networks)
    tf.saved_model.save(module, folder, _signatures(networks))
    content = description.encode(networks.spec.image_shape, networks.spec.latent_size, labels)
    files.write_atomically(os.path.join(folder, description.FILE_NAME), content)
