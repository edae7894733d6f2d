import numpy as np
import pytest
import tensorflow as tf

from trainer import export

BLOCK = tf.TensorSpec([8, 3], tf.float32)


def telling_its_row(latents, labels):
    """Like a kernel whose rounding depends on the row, but plain to see."""
    assert latents.shape == (8, 1)
    return tf.stack([latents[:, 0], tf.cast(labels, tf.float32), tf.range(8.0)], 1)


@pytest.mark.parametrize("keys", [[], [5], range(20), [3, 11, 3, -5, 2**62, -(2**63), 19, 4]])
def test_each_example_is_drawn_in_the_row_of_its_own_key(keys):
    numbers = np.arange(len(keys))
    inputs = np.array(keys, np.int64), numbers[:, None].astype(np.float32), 100 + numbers
    drawn = export.drawn_in_blocks(telling_its_row, BLOCK, *map(tf.constant, inputs))
    assert drawn.numpy().tolist() == [[n, 100 + n, key % 8] for n, key in enumerate(keys)]


def test_latents_fill_the_rows_evenly_even_if_they_were_halves():
    latents = np.random.default_rng(0).normal(size=(800, 4)).astype(np.float16).astype(np.float32)
    assert np.bincount(export.key_of_latents(latents).numpy() % 8).max() < 140
