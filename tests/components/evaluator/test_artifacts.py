"""The `artifacts` check on patches of scikit-learn's two photographs, which set no limit."""

import functools

import numpy as np
import pytest
import scipy.ndimage
from sklearn.datasets import load_sample_images

from benchmarks.artifacts import ARTIFACTS, with_artifact
from components.evaluator.checks.artifacts import compare
from components.evaluator.metrics import artifacts as traces
from components.settings import GateSettings
from tests.support import noise

pytestmark = pytest.mark.fast


@functools.cache
def patches(seed, count=300):
    photos, chance = np.stack(load_sample_images().images)[:, ::2, ::2], np.random.default_rng(seed)
    places = zip(*(chance.integers(most, size=count) for most in (2, 180, 270)), strict=True)
    return np.stack([photos[n, top : top + 32, left : left + 48] for n, top, left in places])


@functools.cache
def real(seed):
    return traces.mean_traces(patches(seed))


def judged(samples, **settings):
    return compare(
        traces.mean_traces(samples), real(0), [(real(1), real(0))], GateSettings(**settings)
    )


def test_fresh_images_pass_without_a_warning_and_so_do_blurred_ones():
    blurred = scipy.ndimage.gaussian_filter(patches(2), (0, 1, 1, 0))
    for check in map(judged, (patches(2), patches(3), blurred)):
        assert (check.status, check.is_near_limit) == ("passed", False), check.message


@pytest.mark.parametrize("name", ARTIFACTS)
def test_every_fault_blocks_at_its_strongest(name):
    assert judged(with_artifact(patches(2), name, ARTIFACTS[name][1][-1])).status == "failed"


@pytest.mark.parametrize(
    ("name", "strength", "words"),
    [
        ("checkerboard, ± levels", 6, "repeats every 1.4 px"),
        ("noise, levels", 12, "share noise"),
        ("JPEG, quality", 15, "share JPEG blocks"),
        ("white blot, opacity", 0.5, "share a fixed mark"),
        ("highlights cut, at level", 160, "at level 162"),
    ],
)
def test_the_sentence_says_what_it_saw(name, strength, words):
    check = judged(with_artifact(patches(2), name, strength))
    assert words in check.message
    assert f"{check.value:.1f}" in check.message or f"{check.value:.0%}" in check.message


def test_coarse_jpeg_blocks_and_samples_saved_at_the_usual_quality_pass():
    coarse, usual = (judged(with_artifact(patches(2), "JPEG, quality", one)) for one in (15, 75))
    assert (coarse.status, usual.status) == ("failed", "passed")


def test_a_mark_is_placed_within_the_blot():
    blotted = traces.mean_traces(with_artifact(patches(2), "white blot, opacity", 0.5))
    assert np.hypot(*np.subtract(traces.mark(blotted, real(0)).where, 32 / 3)) < 32 / 12


def test_it_stays_on_without_realism():
    assert judged(with_artifact(patches(2), "noise, levels", 24), skip="realism").status == "failed"


def test_a_weak_fault_is_a_warning_and_the_limit_can_be_moved():
    faint = with_artifact(patches(2), "checkerboard, ± levels", 3)
    assert (judged(faint).status, judged(faint).is_near_limit) == ("passed", True)
    assert judged(faint, max_artifacts=0.5).status == "failed"


def test_noise_is_measured_in_levels():
    flat = np.full((200, 32, 32, 3), 128, np.uint8)
    noisy = with_artifact(flat, "noise, levels", 10)
    assert traces.texture(
        traces.mean_traces(noisy), traces.mean_traces(flat)
    ).size == pytest.approx(10, rel=0.03)


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 9, 3), (5, 3, 1)])
def test_the_smallest_images_can_be_measured(shape):
    own, other = (traces.mean_traces(noise(60, shape, seed)) for seed in (0, 1))
    assert all(np.isfinite(measure(own, other).size) for measure in traces.MEASURES.values())
