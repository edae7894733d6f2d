import numpy as np
import pytest
import tensorflow as tf

from trainer.step.muon import Muon, orthogonalised


@pytest.mark.parametrize("shape", [(40, 6), (6, 40), (2, 2, 3, 6)])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e12])
@pytest.mark.parametrize("exact", [False, True])
def test_singular_vectors_stay_and_singular_values_come_near_one(shape, scale, exact):
    matrix = np.random.default_rng(0).normal(size=shape).reshape(-1, shape[-1])
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    gradient = (left * np.geomspace(1, 0.02, 6)) @ right * scale
    result = orthogonalised(tf.constant(gradient.reshape(shape), tf.float32), exact).numpy()
    values = left.T @ result.reshape(matrix.shape) @ right.T
    np.testing.assert_allclose(values, np.diag(np.diag(values)), atol=2e-3)
    assert 0.65 < np.diag(values).min() < np.diag(values).max() < 1.25


def test_a_zero_gradient_stays_zero():
    assert not orthogonalised(tf.zeros([3, 5])).numpy().any()


def test_under_xla_the_directions_are_compiled_and_the_same():
    def update(xla):
        weights, optimizer = tf.Variable(tf.zeros([5, 3])), Muon(0.1, xla=xla)
        gradient = tf.random.stateless_normal([5, 3], [0, 0])

        @tf.function
        def step():
            optimizer.apply_gradients([(gradient, weights)])

        step()
        ops = step.get_concrete_function().graph.get_operations()
        return weights.numpy(), sum(op.type == "MatMul" for op in ops)

    (plain, products), (compiled, left_outside) = update(False), update(True)
    assert (products, left_outside) == (12, 0)
    np.testing.assert_allclose(compiled, plain, atol=1e-5)


def test_a_step_is_twice_the_direction_less_the_last_one():
    """A single row's direction is the row itself, scaled so that its entries are of size 1."""
    weights, optimizer = tf.Variable([[0.0, 0.0]]), Muon(0.1)
    for gradient in ([[70.0, 10.0]], [[-0.2, 0.2]]):
        optimizer.apply_gradients([(tf.constant(gradient), weights)])
    first, second = np.array([[1.4, 0.2]]), np.array([[-1, 1]])
    np.testing.assert_allclose(weights, -0.1 * (2 * first + 2 * second - first), rtol=1e-5)
