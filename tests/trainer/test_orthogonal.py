import numpy as np
import pytest
import tensorflow as tf

from tests.support import tiny
from tests.trainer import rig
from trainer.step.orthogonal import Orthogonal, orthogonalised


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (2, 2, 3, 6)])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
def test_singular_vectors_stay_and_singular_values_come_near_one(shape, scale):
    matrix = np.random.default_rng(0).normal(size=shape).reshape(-1, shape[-1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    gradient = (left * np.geomspace(1, 0.02, 6)) @ right * scale
    result = orthogonalised(tf.constant(gradient.reshape(shape), tf.float32)).numpy()
    values = left.T @ result.reshape(matrix.shape) @ right.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=2e-3)
    assert 0.65 < np.diag(values).min() < np.diag(values).max() < 1.25


def test_a_zero_gradient_stays_zero():
    assert not orthogonalised(tf.zeros([3, 5])).numpy().any()


def test_replicas_orthogonalise_the_summed_gradient():
    """The `m` slot holds the last direction."""
    one, four = (rig.moves(tiny(replicas=n, learning_rate=1e-9), steps=1)[0] for n in (1, 4))
    for name in ("critic_m/0", "critic_m/4", "generator_m/2"):
        matrix = one[name].reshape(-1, one[name].shape[-1])
        values = np.linalg.svd(matrix, compute_uv=False)
        assert values[3] > values[0] / 2
        np.testing.assert_allclose(four[name], one[name], atol=2e-3 * values[0], err_msg=name)


def test_a_step_is_twice_the_direction_less_the_last_one():
    """A single row's direction is the row itself, scaled so that its entries are of size 1."""
    weights, optimizer = tf.Variable([[0.0, 0.0]]), Orthogonal(0.1)
    for gradient in ([[70.0, 10.0]], [[-0.2, 0.2]]):
        optimizer.apply_gradients([(tf.constant(gradient), weights)])
    first, second = np.array([[1.4, 0.2]]), np.array([[-1, 1]])
    np.testing.assert_allclose(weights, -0.1 * (2 * first + 2 * second - first), rtol=1e-5)
