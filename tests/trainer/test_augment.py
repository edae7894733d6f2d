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


def test_with_a_share_the_other_images_stay_as_they_are():
    images = tf.random.stateless_uniform([2_000, 4, 4, 1], [0, 0])
    draws = tf.random.stateless_uniform([2_000, DRAWS_PER_IMAGE], [0, 1])
    every, half = (augment(images, draws, ["color"], share).numpy() for share in (1, 0.5))
    kept = (half == images.numpy()).all((1, 2, 3))
    assert 0.45 < kept.mean() < 0.55
    np.testing.assert_array_equal(half[~kept], every[~kept])
    assert abs(every[~kept].mean() - every.mean()) < 0.02  # nor are the brighter ones chosen
