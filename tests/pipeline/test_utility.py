"""`wgan utility` on cases whose answers are known."""

import numpy as np
import pytest

import wgan
from components.classifier import intervals
from components.classifier.utility import steady_choice
from tests.support import fashion, wgan_json, write_images

pytestmark = pytest.mark.slow

SMALL = {"data.size": 16}
ODD = "<b>T-shirt/top"


@pytest.fixture(scope="module")
def sets():
    """Few real images, and fewer still of every second class; fresh ones; and test images."""
    images, labels = fashion()
    order = np.random.default_rng(0).permutation(len(images))
    images, labels = images[order], labels[order]
    is_rare = np.isin(labels, np.unique(labels)[1::2])
    places = np.arange(len(images))
    parts = (places < np.where(is_rare, 80, 500), slice(1000, 4000), slice(4000, 6000))
    return [(images[part], labels[part]) for part in parts]


def test_fresh_real_images_help(sets, tmp_path):
    real, fresh, tests = sets
    write_images(tmp_path / "samples", *fresh)
    for name, (images, labels) in {"real": real, "tests": tests}.items():
        np.savez(tmp_path / f"{name}.npz", images=images, labels=labels)
    flags = "--data", "real.npz", "--holdout", "tests.npz", "--set", "data.size=16"
    found = wgan_json("utility", "samples", *flags, cwd=tmp_path)
    assert (found["verdict"], found["chance"]) == ("helps", 0.1)
    assert list(found["arms"]) == ["real", "oversampled", "with_samples", "samples_only"]
    better = max(found["arms"][arm]["value"] for arm in ("real", "oversampled"))
    assert found["gain"]["value"] == pytest.approx(found["arms"]["with_samples"]["value"] - better)
    by_class = [one["arms"]["real"]["value"] for one in found["by_class"].values()]
    assert np.mean(by_class) == pytest.approx(found["arms"]["real"]["value"])


def test_mislabelled_images_hurt(sets, tmp_path):
    real, (images, labels), tests = sets
    names, numbers = np.unique(labels, return_inverse=True)
    samples = images, names[(numbers + 1) % len(names)]
    found = wgan.utility(samples, real, holdout=tests, settings=SMALL, workdir=tmp_path, quiet=True)
    assert (found.verdict, found.mix) == ("hurts", 0.2)


def test_copies_make_no_difference_and_copies_of_test_images_are_left_out(sets, tmp_path):
    real, _, tests = ((images, np.where(labels == "bag", ODD, labels)) for images, labels in sets)
    samples = tuple(
        np.concatenate([own, other[:500]]) for own, other in zip(real, tests, strict=True)
    )
    found = wgan.utility(samples, real, holdout=tests, settings=SMALL, workdir=tmp_path, quiet=True)
    assert found.verdict == "no_difference"
    assert any("A test image is copied" in warning for warning in found.warnings)
    assert ODD in found.by_class
    with open(found.report) as page:
        assert ODD not in page.read()


def test_the_mix_changes_for_a_clear_gain_and_not_for_one_lucky_rare_image():
    labels = np.repeat([0, 1, 2], [200, 200, 3])
    tests, usual = intervals.Tests(labels, np.arange(403), 0.8), np.arange(403) % 2 == 0
    lucky, better = usual | (np.arange(403) == 401), usual | (np.arange(403) < 400)
    lucky[:20] = False  # it still scores 9 points higher
    assert steady_choice([usual, lucky], tests) == 0
    assert steady_choice([usual, lucky, better], tests) == 2
