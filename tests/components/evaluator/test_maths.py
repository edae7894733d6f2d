import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from components import neighbours
from components.evaluator.metrics import fid
from components.evaluator.metrics.fid import Moments

pytestmark = pytest.mark.fast


def distance(real, fake):
    return fid.distance(Moments.from_features(real), Moments.from_features(fake))


def with_exact_moments(random, mean, deviations, count=200):
    rows = random.normal(size=(count, len(mean)))
    return mean + np.linalg.qr(rows - rows.mean(0))[0] * np.sqrt(count - 1) * deviations


@given(st.integers(0, 1000))
def test_the_distance_has_the_closed_form_for_two_gaussians(seed):
    random = np.random.default_rng(seed)
    means, deviations = random.normal(size=(2, 6)), random.uniform(0.1, 3, (2, 6))
    turn = np.linalg.qr(random.normal(size=(6, 6)))[0]
    real, fake = (with_exact_moments(random, means[i], deviations[i]) @ turn for i in (0, 1))
    expected = (
        np.square(np.diff(means, axis=0)).sum() + np.square(np.diff(deviations, axis=0)).sum()
    )
    assert distance(real, fake) == pytest.approx(expected, rel=1e-9)


def test_the_distance_agrees_with_sqrtm_for_covariances_that_do_not_commute():
    random = np.random.default_rng(0)
    real, fake = (random.normal(size=(300, 8)) @ random.normal(size=(8, 8)) for _ in range(2))
    a, b = np.cov(real.T), np.cov(fake.T)
    expected = np.square(real.mean(0) - fake.mean(0)).sum() + np.trace(
        a + b - 2 * scipy.linalg.sqrtm(a @ b)
    )
    assert distance(real, fake) == pytest.approx(expected.real, rel=1e-8)


def test_the_distance_is_right_with_fewer_samples_than_features():
    random = np.random.default_rng(0)
    real, fake = (random.normal(5, 1, (20, 300)).astype(np.float32) for _ in range(2))
    x, y = ((rows - rows.mean(0, dtype=np.float64)) / np.sqrt(19) for rows in (real, fake))
    offset = np.square(real.mean(0, dtype=np.float64) - fake.mean(0, dtype=np.float64)).sum()
    expected = offset + (x**2).sum() + (y**2).sum() - 2 * np.linalg.norm(x @ y.T, "nuc")
    assert distance(real, fake) == pytest.approx(expected, rel=1e-9)
    assert 0 <= distance(real, real) < 1e-8
    assert distance(real, np.ones((20, 300))) == pytest.approx(
        np.square(real.mean(0) - 1).sum() + (x**2).sum()
    )


@pytest.mark.parametrize("count", [40, 400])
def test_the_standard_error_matches_the_spread_of_repeated_draws(count):
    random, scales = np.random.default_rng(0), 3 / np.arange(1, 61)
    distances, errors = [], []
    for _ in range(150):
        real, fake = (
            random.normal(0, scales, (count, 60)),
            random.normal(0.2, 0.6 * scales, (count, 60)),
        )
        distances.append(distance(real, fake))
        errors.append(
            np.sqrt(sum(influence.var() / count for influence in fid.influences(real, fake)))
        )
    assert np.mean(errors) == pytest.approx(np.std(distances), rel=0.25)


@pytest.mark.parametrize(("columns", "k"), [(5, 5), (100, 1), (333, 5), (6001, 3), (6001, 200)])
def test_nearest_neighbours_are_those_of_a_full_sort(columns, k):
    random = np.random.default_rng(columns)
    rows, known = random.normal(size=(300, 3)), random.normal(size=(columns, 3))
    distances, places = neighbours.nearest(rows, known, k)
    exact = np.linalg.norm(rows[:, None] - known, axis=2)
    np.testing.assert_allclose(distances, np.sort(exact)[:, :k], atol=2e-3)
    np.testing.assert_allclose(np.take_along_axis(exact, places, 1), distances, atol=2e-3)
