"""Codes, their prior, and the schedule by which examples are paired."""

import numpy as np
import pytest
import scipy.linalg
import tensorflow as tf
from sklearn.decomposition import PCA

from pipeline.sampling.draw import great_circle
from tests.support import noise, tiny
from trainer import recipe, schedule
from trainer.data import evenly_by_class
from trainer.networks import codes, prior
from trainer.networks.design import Pairing
from trainer.networks.spec import NetworkSpec


def drawn(mixture, latents, label=0):
    """The first eight numbers choose the component."""
    parts, latents = prior.Mixture(*map(tf.constant, mixture)), tf.constant(latents, tf.float32)
    return prior.draw(parts, latents[:, :8], latents[:, 8:], np.full(len(latents), label)).numpy()


def test_one_gaussian_is_reached_by_the_root_of_its_covariance():
    random = np.random.default_rng(0)
    points = random.normal(size=(140, 5)) @ random.normal(size=(5, 5)) + 3
    mixture = prior.fit(points, np.zeros(140, int), (1, 1, 8), 150)
    root = scipy.linalg.sqrtm(np.cov(points.T, bias=True) + 0.05 * np.eye(5))
    latents = random.normal(size=(20, 13))
    expected = points.mean(0) + latents[:, 8:] @ root
    np.testing.assert_allclose(drawn(mixture, latents), expected, atol=1e-4)


def test_a_rare_kind_gets_its_share_of_the_codes_and_no_walk_jumps_between_kinds():
    random = np.random.default_rng(0)
    centres, counts = random.normal(size=(3, 24)), [600, 270, 30]
    points = centres.repeat(counts, 0) + 0.4 * random.normal(size=(900, 24))
    mixture = prior.fit(points, np.zeros(900, int), (1, 7, 8), 150)
    latents = random.normal(size=(9_000, 32))
    kinds = np.linalg.norm(drawn(mixture, latents)[:, None] - centres, axis=2).argmin(1)
    np.testing.assert_allclose(np.bincount(kinds) / 10, counts, rtol=0.25)
    for start, end in latents[:60].reshape(30, 2, -1):
        walk = drawn(mixture, great_circle(start, end, 100))
        steps = np.linalg.norm(np.diff(walk, axis=0), axis=1)
        assert steps.max() < 0.15 * steps.sum()  # a hard choice jumps by over half the way


def test_the_prior_holds_no_outliers_code_and_none_of_a_tiny_class():
    random = np.random.default_rng(0)
    points, labels = random.normal(size=(634, 12)), np.repeat([0, 1, 2, 3], [600, 30, 3, 1])
    points[:2] += 30 * random.normal(size=(2, 12))  # a mixture would give each a component
    points[labels > 0] += 5
    mixture = prior.fit(points, labels, (5, 9, 8), 150)
    assert np.linalg.norm(points[:, None] - mixture.means, axis=2).min() > 1

    latents = random.normal(size=(2_000, 20))
    rare = drawn(mixture, latents, label=1)
    np.testing.assert_allclose(rare.mean(0), points[labels == 1].mean(0), atol=0.3)
    assert np.linalg.norm(rare[:, None] - points[labels == 1], axis=2).min() > 1
    for tiny_class in (2, 3, 4):  # of three images, of one, and of none
        centre = drawn(mixture, np.zeros((1, 20)), tiny_class)
        np.testing.assert_allclose(centre[0], points.mean(0), atol=1e-5)


def encoder_of(parts):
    spec = NetworkSpec((8, 8, 1), 8, 0, 4, "float32", False)
    encoder = codes.Encoder(spec, Pairing(), (2, 2, 5))
    encoder.fit([np.float32(part) for part in np.split(parts, [64, 69], 1)])
    return encoder


def test_codes_are_principal_components_and_explain_only_what_images_share():
    random = np.random.default_rng(0)
    shared = random.normal(size=(800, 6)) * 2.0 ** np.arange(6) @ random.normal(size=(6, 89))
    encoder = encoder_of(shared)
    found = encoder.encode([np.float32(shared)]).numpy()
    parts = zip(np.split(shared, [64, 69], 1), (0.6, 1, 1), strict=True)
    expected = PCA(6).fit_transform(np.hstack([w * p / p.var(0).sum() ** 0.5 for p, w in parts]))
    assert (np.abs(np.corrcoef(found.T, expected.T)[:6, 6:].diagonal()) > 0.98).all()
    assert found.var(0).mean() == pytest.approx(1, rel=0.1)
    assert encoder.explained > 0.99
    assert encoder_of(random.normal(size=(24, 89))).explained < 0.2  # though it fits those 24


@pytest.mark.parametrize("count", [1, 3, 20])
def test_a_few_blank_images_have_finite_codes(count):
    encoder = encoder_of(np.ones((count, 89)))
    found = encoder.encode([np.ones((count, 89), np.float32)]).numpy()
    mixture = prior.fit(found, np.zeros(count, int), (1, 1, 8), 150)
    assert np.isfinite(drawn(mixture, np.ones((1, 14))) + encoder.explained).all()


@pytest.mark.parametrize("shape", [(64, 64, 3), (21, 30, 1), (5, 40, 3)])
def test_thumbnails_are_means_over_areas(shape):
    images = np.float32(noise(2, shape))
    expected = tf.image.resize(images, [min(8, side) for side in shape[:2]], "area")
    np.testing.assert_allclose(codes.shrunk(tf.constant(images), 8), expected, rtol=1e-4)


def test_a_rare_class_is_fitted_whole_however_large_the_data():
    labels = np.random.default_rng(0).permutation(np.repeat([0, 1, 2], [50_000, 30, 9_000]))
    picks = evenly_by_class(labels, 1_030)
    assert (np.bincount(labels[picks]).tolist(), len(set(picks))) == ([500, 30, 500], 1_030)


def test_pairing_starts_whole_and_lasts_as_far_as_codes_explain_the_images():
    pairing = Pairing(steps=(100, 300), shares=(0.2, 0.8), explained=(0.3, 0.5))
    cases = {(100, 0): 1, (200, 0): 0.6, (9_000, 0): 0.2, (9_000, 0.4): 0.5, (9_000, 0.9): 0.8}
    found = {case: schedule.paired_share(pairing, *case, passes=1) for case in cases}
    assert found == pytest.approx(cases)


def test_pairing_falls_once_each_image_has_been_paired_often():
    pairing = Pairing(steps=(100, 300), shares=(0.2, 0.8), explained=(0.3, 0.5), repeats=(8, 16))
    cases = {(0.9, 10): 0.8, (0.9, 15): 0.5, (0.9, 20): 0.2, (0.4, 16): 0.5, (0.4, 900): 0.2}
    found = {case: schedule.paired_share(pairing, 9_000, *case) for case in cases}
    assert found == pytest.approx(cases)


@pytest.mark.parametrize(
    "changes",
    [
        {"features": "none"},
        {"constraint": "weight_clipping"},
        {"generation": 3},
        {"network": "tests.trainer.own_networks:plain", "features": "resnet18"},
    ],
)
def test_only_the_default_recipe_pairs(changes):
    def pairing(**own):
        return recipe.choose(tiny(**{"features": "auto"} | own), (16, 16, 3), 40, "cpu").pairing

    assert (pairing(), pairing(**changes)) == (Pairing(), None)


@pytest.mark.parametrize(
    ("tinted", "colourful", "classes", "stays_red"),
    [(20, 7, 1, False), (20, 8, 1, True), (100, 0, 1, True), (20, 0, 2, True)],
)
def test_grey_data_with_a_few_faint_tints_is_drawn_in_grey(tinted, colourful, classes, stays_red):
    chromas = np.r_[np.zeros(300), np.full(tinted, 4), np.full(colourful, 50)]
    spec = NetworkSpec((1, 1, 3), 8, classes, 4, "float32", False)
    fitted = codes.Prior(spec, Pairing(), len(chromas))
    fitted.fit(np.zeros((len(chromas), fitted.code_size)), (chromas > 0) % classes, chromas)
    pixel = fitted.desaturated(tf.constant([[[[1.0, -1, -1]]]]))[0, 0, 0]
    np.testing.assert_allclose(pixel, [1, -1, -1] if stays_red else [-1 / 3] * 3, rtol=1e-6)
