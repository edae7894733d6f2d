"""The checks on each class, on features drawn around known centres."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from components.evaluator import classes
from components.evaluator.checks import labels as rule
from components.evaluator.checks.distance import baseline
from components.evaluator.evidence import BaselineComparison
from components.evaluator.metrics import recognition
from components.evaluator.metrics.recognition import Labelled
from components.settings import GateSettings

NAMES = ["bird", "cat", "dog", "ship", "truck"]
CENTRES = np.random.default_rng(0).normal(0, 0.5, (5, 40))
CENTRES[2] = 0.4 * CENTRES[2] + 0.6 * CENTRES[1]  # dogs look like cats
EVEN = np.arange(750) % 5
UNLABELLED = np.full(750, -1)
DEFAULTS = GateSettings()


def drawn(seed, looks, labels, clarity=1.0, shift=0.0, centres=CENTRES):
    return Labelled(np.random.default_rng(seed).normal(clarity * centres[looks] + shift), labels)


def found(looks, labels=EVEN, real=EVEN, served=None, centres=CENTRES, **how):
    images = drawn(1, real, real, centres=centres)
    samples = drawn(2, looks, labels, centres=centres, **how)
    held_out = np.random.default_rng(0).random(len(real)) < 0.5
    return classes.measure(NAMES, np.bincount(real), images, held_out, samples, served)


def statuses(evidence, settings=DEFAULTS):
    return {row.name: row.status for row in rule.rows(evidence, "version 1", settings)}


def only(name, status):
    return dict.fromkeys(NAMES, "passed") | {name: status}


def test_a_rough_model_passes_though_all_its_features_are_shifted():
    evidence = found(EVEN, clarity=0.6, shift=3 * CENTRES[0])
    assert rule.labels(evidence, DEFAULTS).status == "passed"
    assert statuses(evidence) == only("dog", "passed")
    many = np.arange(3_000) % 5
    utility = found(many, many, many, clarity=0.6, shift=3 * CENTRES[0]).utility
    assert utility.samples == pytest.approx(utility.real, abs=0.05)
    assert evidence.utility.chance == 0.2


@pytest.mark.parametrize(
    "looks",
    [
        np.array([0, 2, 1, 3, 4])[EVEN],
        np.array([0, 1, 2, 4, 3])[EVEN],
        np.array([0, 1, 2, 3, 0])[EVEN],
        (EVEN + 1) % 5,
        np.random.default_rng(0).permutation(EVEN),
    ],
    ids=["look-alikes swapped", "two swapped", "one drawn as another", "off by one", "shuffled"],
)
def test_wrong_labels_block_and_are_of_less_use(looks):
    evidence = found(looks)
    for settings in (DEFAULTS, GateSettings(skip="coverage")):
        assert rule.labels(evidence, settings).status == "failed"
    assert evidence.utility.samples < evidence.utility.real - 0.1


def test_a_class_of_sixty_images_is_judged():
    real = np.concatenate([EVEN[EVEN < 4], np.full(60, 4)])
    assert statuses(found(EVEN, real=real)) == only("truck", "passed")
    assert statuses(found(np.array([0, 1, 2, 3, 0])[EVEN], real=real)) == only("truck", "failed")


def test_a_class_that_is_drawn_as_its_look_alike_never_passes():
    evidence = found(np.array([0, 1, 1, 3, 4])[EVEN])
    (row,) = (row for row in rule.rows(evidence, "", DEFAULTS) if row.status != "passed")
    assert (row.name, "cannot be told from those of cat" in row.message) == ("dog", True)


def test_a_class_that_is_not_judged_says_why():
    evidence = found(EVEN, real=np.concatenate([EVEN[EVEN < 4], np.full(6, 4)]))
    assert statuses(evidence) == only("truck", "not_judged")
    assert rule.rows(evidence, "", DEFAULTS)[4].message == "It has 6 real images, and needs 8."
    rows = rule.rows(found(EVEN, centres=0 * CENTRES), "", DEFAULTS)
    assert {(row.status, "cannot tell" in row.message) for row in rows} == {("not_judged", True)}


def test_samples_are_held_to_every_class_with_or_without_labels():
    looks = np.array([0, 1, 2, 3, 3])[EVEN]
    for labels, advises_classes in ((UNLABELLED, True), (looks, False)):
        evidence = found(looks, labels)
        assert statuses(evidence) == only("truck", "failed")
        message = rule.covered(evidence, DEFAULTS)["truck"].message
        assert ("train.conditional" in message) == advises_classes
    assert rule.labels(found(looks, UNLABELLED), DEFAULTS).status == "not_run"


def test_unlabelled_samples_are_expected_in_the_datas_proportions():
    sizes = np.array([2000, 1000, 1000, 300, 300])
    looks = np.repeat(np.arange(5), sizes // 4)
    samples = drawn(2, looks, np.full(len(looks), -1))
    evidence = classes.measure(NAMES, sizes, drawn(1, EVEN, EVEN), EVEN < 0, samples)
    shares = [check.value for check in rule.covered(evidence, DEFAULTS).values()]
    assert shares == pytest.approx([1] * 5, abs=0.4)


def test_a_class_that_nothing_resembles_has_none_of_its_share_and_not_less():
    evidence = found(EVEN, UNLABELLED)._replace(
        taken_for=np.array([750, 0, 0, 0, 0]), mistaken_for=np.full(5, 0.1)
    )
    check = rule.covered(evidence, DEFAULTS)["truck"]
    assert (check.value, "have 0% of its share" in check.message) == (0, True)


def test_a_class_that_has_faded_since_the_served_model_blocks_though_the_distance_is_better():
    served, faded = drawn(3, EVEN, EVEN), CENTRES.copy()
    faded[4] = 0.25 * CENTRES[4] + 0.75 * CENTRES[:4].mean(0)

    def against(centres, **settings):
        real, samples = drawn(1, EVEN, EVEN), drawn(2, EVEN, EVEN, centres=centres)
        evidence = classes.measure(NAMES, np.bincount(EVEN), real, EVEN < 0, samples, served)
        comparison = BaselineComparison(9, 10, 1, recognition=evidence)
        return baseline(comparison, GateSettings(**settings)), statuses(evidence)

    check, rows = against(faded)
    assert (check.status, "of truck" in check.message) == ("failed", True)
    assert rows == only("truck", "failed")
    assert against(CENTRES)[0].status == "passed"
    check, _ = against(faded, max_class_loss=1)
    assert (check.status, check.is_loosened) == ("passed", True)


def test_the_figures_are_those_of_scikit_learn():
    labels = np.repeat([0, 1, 2], [200, 50, 10])
    scored = np.round(np.random.default_rng(0).normal(np.eye(3)[labels]), 1)  # with ties
    areas = [roc_auc_score(labels == one, scored[:, one]) for one in range(3)]
    assert recognition.separation(labels, scored)[0] == pytest.approx(2 * np.array(areas) - 1)
    own = recognition.balanced_accuracy(recognition.confusion(labels, scored))
    assert own == pytest.approx(balanced_accuracy_score(labels, scored.argmax(1)))


def test_tiles_of_one_image_do_not_vouch_for_each_other():
    pictures = np.arange(750) // 15
    real = drawn(1, pictures, pictures % 5, centres=np.random.default_rng(0).normal(0, 2, (50, 40)))
    accuracies = (
        np.mean(recognition.cross_validated(real, 5, groups).argmax(1) == real.labels)
        for groups in (pictures, np.arange(750))
    )
    assert next(accuracies) < 0.35 < 0.8 < next(accuracies)
