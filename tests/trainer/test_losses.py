import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from trainer.step import losses


@given(st.integers(0, 1000), st.floats(0.01, 5))
def test_a_linear_critic_has_the_closed_form_penalty(seed, scale):
    random = np.random.default_rng(seed)
    w = (scale * random.normal(size=(5, 4, 3))).astype(np.float32)
    points = tf.constant(random.normal(size=(6, 5, 4, 3)), tf.float32)
    norms = losses.gradient_norms(lambda x: tf.reduce_sum(x * w, [1, 2, 3]), points)
    expected = np.full(6, (np.linalg.norm(w) - 1) ** 2)
    np.testing.assert_allclose(losses.gradient_penalty(norms), expected, 1e-4, 1e-6)
    assert norms.shape == [6]


def test_each_example_has_its_own_norm():
    points = tf.random.stateless_normal([4, 3, 3, 2], [0, 0])
    norms = losses.gradient_norms(lambda x: tf.reduce_sum(x * x, [1, 2, 3]) / 2, points)
    np.testing.assert_allclose(norms, np.linalg.norm(points.numpy().reshape(4, -1), axis=1), 1e-5)


def test_the_penalty_gradient_matches_finite_differences():
    random = np.random.default_rng(0)
    points, start, v = random.normal(size=(7, 6)), random.normal(size=(6, 5)), random.normal(size=5)

    def by_hand(w):  # the critic is v · tanh(xW)
        gradients = (v / np.cosh(points @ w) ** 2) @ w.T
        return np.mean((np.linalg.norm(gradients, axis=1) - 1) ** 2)

    nudges = 1e-6 * np.eye(start.size).reshape(-1, *start.shape)
    expected = [(by_hand(start + nudge) - by_hand(start - nudge)) / 2e-6 for nudge in nudges]

    w = tf.Variable(start, dtype=tf.float32)
    with tf.GradientTape() as tape:
        norms = losses.gradient_norms(
            lambda x: tf.reduce_sum(tf.tanh(x @ w) * v, 1), tf.constant(points, tf.float32)
        )
        penalty = tf.reduce_mean(losses.gradient_penalty(norms))
    np.testing.assert_allclose(tape.gradient(penalty, w).numpy().ravel(), expected, 1e-3, 1e-4)


@pytest.mark.parametrize(("weight", "pixel"), [(0.0, 1.0), (1.0, 0.0)], ids=["constant", "black"])
def test_a_zero_gradient_gives_finite_updates(weight, pixel):
    w = tf.Variable(weight)
    with tf.GradientTape() as tape:
        points = tf.fill([2, 4, 4, 1], pixel)
        norms = losses.gradient_norms(lambda x: w * tf.reduce_sum(x * x, [1, 2, 3]), points)
        penalty = losses.gradient_penalty(norms)
    np.testing.assert_allclose(penalty, 1, atol=1e-5)
    assert np.isfinite(tape.gradient(penalty, w))


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_the_norm_is_taken_in_float32(dtype):
    points = tf.ones([2, 33, 33, 3], dtype)
    norms = losses.gradient_norms(lambda x: tf.reduce_sum(x * 384, [1, 2, 3]), points)
    assert norms.dtype == tf.float32
    np.testing.assert_allclose(norms, 384 * np.sqrt(33 * 33 * 3), rtol=1e-5)


def test_interpolation_uses_one_coefficient_per_image():
    mixed = losses.interpolate(
        tf.ones([2, 3, 3, 1]), tf.zeros([2, 3, 3, 1]), tf.constant([0.25, 1])
    )
    np.testing.assert_array_equal(mixed[0], np.full((3, 3, 1), 0.25))
    np.testing.assert_array_equal(mixed[1], np.ones((3, 3, 1)))
