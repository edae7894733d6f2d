import numpy as np
import tensorflow as tf

from trainer.step.augment import DRAWS_PER_IMAGE, augment

IMAGES = tf.random.stateless_uniform([2, 16, 32, 3], [0, 0], -1, 1)


def applied(name, draw):
    return augment(IMAGES, tf.fill([2, DRAWS_PER_IMAGE], draw), [name]).numpy()


def test_middling_draws_change_neither_colour_nor_position():
    np.testing.assert_allclose(applied("color", 0.5), IMAGES, atol=1e-6)
    np.testing.assert_allclose(applied("translation", 0.5), IMAGES, atol=1e-6)


def test_translation_moves_by_a_sixteenth_and_repeats_the_edge():
    expected = np.pad(IMAGES, [(0, 0), (1, 0), (2, 0), (0, 0)], "edge")[:, :16, :32]
    np.testing.assert_allclose(applied("translation", 0.0), expected, atol=1e-6)


def test_cutout_blanks_a_quarter():
    expected = IMAGES.numpy()
    expected[:, 4:12, 8:24] = 0
    np.testing.assert_array_equal(applied("cutout", 0.5), expected)
