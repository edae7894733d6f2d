from dataclasses import replace

import numpy as np
import pytest
import tensorflow as tf

from tests.support import tiny
from tests.trainer import rig
from trainer import loop, recipe, schedule
from trainer.loop import checkpoints
from trainer.networks import catalog
from trainer.settings import TrainSettings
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


@pytest.mark.parametrize(
    ("weight_decay", "size"), [(0, 0.01 * 1_000**0.5), (1, (0.01 / 2) ** 0.5)], ids=["free", "held"]
)
def test_under_noise_a_matrix_takes_a_random_walk_that_decay_bounds(weight_decay, size):
    matrix, bias = tf.Variable(tf.zeros([32, 32])), tf.Variable(tf.ones([4]))
    optimizer = Muon(0.01, weight_decay=weight_decay)

    @tf.function
    def walk():
        for step in tf.range(1_000):
            noise = tf.random.stateless_normal(matrix.shape, [step, 0])
            optimizer.apply_gradients([(noise, matrix), (tf.zeros([4]), bias)])

    walk()
    assert np.std(matrix) == pytest.approx(size, rel=0.1)
    np.testing.assert_array_equal(bias, 1)


@pytest.mark.parametrize(
    ("own", "decays"),
    [({}, True), ({"generation": 3}, False), ({"optimizer": "adam"}, False)],
)
def test_only_the_default_recipe_decays_its_weights(own, decays):
    plan = recipe.choose(TrainSettings(**own), (32, 32, 3), 1_000, "cpu")
    assert (plan.chosen["weight_decay"] > 0) == decays


def test_the_average_forgets_weights_before_decay_has_replaced_them():
    steps_remembered = {(100, 1e-4): 6, (100_000, 1e-4): 1_000, (100_000, 0): 5_001, (9, 0.5): 1}
    found = {case: 1 / schedule.ema_rate(*case) for case in steps_remembered}
    assert found == pytest.approx(steps_remembered)


@pytest.mark.slow
def test_a_run_decays_the_generator_and_the_critics(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog, "DEFAULT", replace(catalog.DEFAULT, weight_decay=500))
    settings = tiny(features="auto", learning_rate=1e-3, decay=0)
    loop.train(rig.small_data(), settings, tmp_path)
    arrays = checkpoints.load(str(tmp_path / checkpoints.LATEST)).arrays
    for name in ("generator/map/kernel", "average/map/kernel", "critic/features3_mix/kernel"):
        assert np.std(arrays[name]) < 0.005  # they began at 0.05, and each step halves them
    np.testing.assert_allclose(
        arrays["average/map/kernel"], arrays["generator/map/kernel"], 0, 1e-8
    )
