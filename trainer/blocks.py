"""Draws a batch in blocks, such that no image depends on the others in it.

Kernels round differently at another batch size, and also in another row of the same batch. So
every block has one size, and an image's row in its block follows from its own input alone.
"""

from collections.abc import Callable

import tensorflow as tf

Draw = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # latents and labels, to images


def drawn(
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
