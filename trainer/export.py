"""Writes the averaged generator as a SavedModel that plain TensorFlow can serve."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import Any

import tensorflow as tf

from trainer.common import description, files
from trainer.common.description import Labels
from trainer.pair import Networks, to_pixels

_SEED_STREAM = 0x5EED  # the second half of the random key; changing it changes every image
_STATISTICS_BATCHES = 700  # leaves 0.1% of the old value at Keras's momentum of 0.99
_BLOCK, _MOST_PIXELS_IN_BLOCKS = 8, 64 * 64
Draw = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # latents and labels, to images


def latent_of_seed(seed: tf.Tensor, size: int) -> tf.Tensor:
    """Returns the latent vector [size] that an int64 scalar seed stands for."""
    return tf.random.stateless_normal([size], [seed, _SEED_STREAM])


def _refresh_batch_statistics(networks: Networks, classes: Labels) -> None:
    """Averaged weights were never run in training, so moving statistics do not fit them."""
    spec, offered = networks.spec, classes.offered or [0]

    @tf.function
    def run_batches() -> None:
        for index in tf.range(_STATISTICS_BATCHES):
            latents = tf.random.stateless_normal([64, spec.latent_size], [index, 0])
            picks = tf.random.stateless_uniform([64], [index, 1], 0, len(offered), tf.int32)
            networks.generate(latents, tf.gather(offered, picks), training=True)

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


def _failing_unless_offered(labels: tf.Tensor, classes: Labels) -> tf.Tensor:
    """Other runtimes have no assertion, but each refuses to gather past the end of a table."""
    count = len(classes.names)
    table = [count if number in classes.reserved else number for number in range(count)]
    numbers = tf.cast(tf.clip_by_value(tf.cast(labels, tf.float32), -1, count), tf.int32)
    places = tf.gather(tf.constant([count, *table, count]), numbers + 1)
    return tf.gather(tf.constant(list(range(count))), places)


def _plain(networks: Networks, classes: Labels) -> Any:
    """`from_latent` without its loop and its assertions, for other runtimes' converters."""

    def plain(latent: tf.Tensor, label: tf.Tensor | None = None) -> dict[str, tf.Tensor]:
        if label is not None:
            label = _failing_unless_offered(label, classes)
        return {"image": to_pixels(networks.generate(latent, label, training=False))}

    latent = tf.TensorSpec([None, networks.spec.latent_size], tf.float32, "latent")
    return _traced(plain, latent, networks.spec.classes)


def _signatures(
    networks: Networks, classes: Labels
) -> dict[str, Callable[..., dict[str, tf.Tensor]]]:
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
            if reserved := sorted(classes.reserved):
                is_offered = tf.not_equal(labels[:, None], tf.constant(reserved, tf.int64))
                why = f"The labels {reserved} are reserved for classes with no training images."
                tf.debugging.Assert(tf.reduce_all(is_offered), [why])
        return drawn_in_blocks(draw, block, keys, latents, labels)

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
        return {"image": from_latents(key_of_latents(latent), latent, label)}

    seed = tf.TensorSpec([None], tf.int64, "seed")
    latent = tf.TensorSpec([None, spec.latent_size], tf.float32, "latent")
    return {
        function.__name__: _traced(function, first, spec.classes).get_concrete_function()
        for function, first in ((serving_default, seed), (png, seed), (from_latent, latent))
    }


def export(
    networks: Networks, labels: Sequence[str], folder: str, reserved: Collection[str] = ()
) -> None:
    """Writes the generator as a SavedModel, with its serving signatures and its description.

    `networks` must be float32, outside any strategy, and hold the weights to serve.
    """
    classes = Labels(labels, {number for number, name in enumerate(labels) if name in reserved})
    if networks.generator.non_trainable_weights:
        _refresh_batch_statistics(networks, classes)
    module = tf.Module()
    module.weights = [*networks.generator.weights, *networks.weights("prior").values()]
    module.plain = _plain(networks, classes)
    tf.saved_model.save(module, folder, _signatures(networks, classes))
    content = description.encode(networks.spec.image_shape, networks.spec.latent_size, classes)
    files.write_atomically(os.path.join(folder, description.FILE_NAME), content)


def drawn_in_blocks(
    draw: Draw, block: tf.TensorSpec, keys: tf.Tensor, latents: tf.Tensor, labels: tf.Tensor
) -> tf.Tensor:
    """Draws the images in blocks of one size, and returns them in the order of the inputs.

    Each example goes into row `key mod size` of the first block in which that row is free.
    """
    size = block.shape[0]
    rows = keys % size
    taken = tf.one_hot(rows, size, dtype=tf.int64)
    blocks = tf.reduce_sum(taken * tf.cumsum(taken, exclusive=True), 1)
    places = tf.stack([blocks, rows], 1)
    count = tf.reduce_max(tf.reduce_sum(taken, 0))
    # A free row gets example 0, and not zeros, for which a generator need not be finite.
    order = tf.scatter_nd(places, tf.range(tf.size(keys)), [count, size])
    images = tf.map_fn(
        lambda some: draw(tf.gather(latents, some), tf.gather(labels, some)),
        tf.ensure_shape(order, [None, size]),
        fn_output_signature=block,
    )
    return tf.gather_nd(images, places)


def key_of_latents(latents: tf.Tensor) -> tf.Tensor:
    """Returns an evenly spread key, int64 [n], from the bits of each latent vector.

    It sums integers, which is exact in any order.
    """
    bits = tf.reduce_sum(tf.cast(tf.bitcast(latents, tf.int32), tf.int64), 1)
    return bits % 65_521  # a prime: latents that were once float16 all end in the same bits
