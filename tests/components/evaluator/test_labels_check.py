"""The checks on each class, on features drawn around known centres."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from components.evaluator import grade
from components.evaluator.gate import finding_of
from components.evaluator.metrics import recognition
from components.evaluator.metrics.recognition import Labelled

NAMES = np.array(["bird", "cat", "dog", "ship", "truck"])
CENTRES = np.random.default_rng(0).normal(0, 0.5, (5, 40))
CENTRES[2] = 0.4 * CENTRES[2] + 0.6 * CENTRES[1]  # dogs look like cats
EVEN = np.arange(750) % 5


def drawn(seed, looks, clarity=1.0, shift=0.0, centres=CENTRES):
    return np.random.default_rng(seed).normal(clarity * centres[looks] + shift)


@pytest.fixture
def case(made_up):
    def make(samples, labels=EVEN, real=EVEN, served=None, centres=CENTRES, **settings):
        images, names = drawn(1, real, centres=centres), NAMES[real]
        is_held_out = np.random.default_rng(0).random(len(real)) < 0.4
        sets = (made_up.features(images[one], names[one]) for one in (~is_held_out, is_held_out))
        own = made_up.features(samples, None if labels is None else NAMES[labels])
        served = None if served is None else made_up.features(served, NAMES[EVEN])
        return made_up.case(own, *sets, served, **settings)

    return make


def not_passed(finding):
    return {name: one.status for name, one in finding.classes.items() if one.status != "passed"}


def test_a_rough_model_passes_though_all_its_features_are_shifted(case):
    rough = case(drawn(2, EVEN, clarity=0.6, shift=2 * CENTRES[0]))
    found = finding_of("labels", rough)
    assert (found.check.status, not_passed(found), len(found.classes)) == ("passed", {}, 5)
    assert found.figures["utility"] == pytest.approx(found.figures["real_utility"], abs=0.1)
    assert found.figures["chance_utility"] == 0.2
    assert set(grade.grade_classes(rough).values()) == {"rough"}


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
def test_wrong_labels_block_and_are_of_less_use(case, looks):
    found = finding_of("labels", case(drawn(2, looks)))
    assert found.check.status == "failed"
    assert found.figures["utility"] < found.figures["real_utility"] - 0.1


def test_two_classes_that_the_samples_do_not_tell_apart_both_fail(case):
    looks = np.where(EVEN < 3, EVEN, np.random.default_rng(0).integers(3, 5, len(EVEN)))
    found = finding_of("labels", case(drawn(2, looks)))
    assert not_passed(found) == {"ship": "failed", "truck": "failed"}
    assert "tells ship from truck" in found.check.message
    real, samples = (np.array(found.figures["confusion"][one]) for one in ("real", "samples"))
    assert real[3, 4] < 0.1 < 0.35 < samples[3, 4]


def test_a_class_of_sixty_images_is_judged(case):
    real = np.concatenate([EVEN[EVEN < 4], np.full(60, 4)])
    assert not_passed(finding_of("labels", case(drawn(2, EVEN), real=real))) == {}
    as_birds = drawn(2, np.array([0, 1, 2, 3, 0])[EVEN])
    assert not_passed(finding_of("labels", case(as_birds, real=real)))["truck"] == "failed"


def test_a_class_that_is_not_judged_says_why(case):
    real = np.concatenate([EVEN[EVEN < 4], np.full(6, 4)])
    found = finding_of("labels", case(drawn(2, EVEN), real=real))
    assert not_passed(found) == {"truck": "not_run"}
    assert found.classes["truck"].message == "It has 6 real images, and needs 8."
    alike = finding_of("labels", case(drawn(2, EVEN, clarity=0), centres=0 * CENTRES))
    assert not_passed(alike) == dict.fromkeys(NAMES, "not_run")


def test_samples_are_held_to_every_class_with_or_without_labels(case):
    looks = np.array([0, 1, 2, 3, 3])[EVEN]
    for labels, advises_classes in ((None, True), (looks, False)):
        lacking = case(drawn(2, looks), labels)
        found = finding_of("coverage", lacking)
        assert (found.check.status, not_passed(found)) == ("failed", {"truck": "failed"})
        assert ("train.conditional" in found.check.message) == advises_classes
    assert finding_of("labels", case(drawn(2, looks), None)).check.status == "not_run"


def test_unlabelled_samples_are_expected_in_the_datas_proportions(case):
    looks = np.repeat(np.arange(5), [600, 300, 300, 100, 100])
    found = finding_of("coverage", case(drawn(2, looks), None, real=looks))
    assert [one.value for one in found.classes.values()] == pytest.approx([1] * 5, abs=0.45)


def test_a_class_that_has_faded_since_the_served_model_blocks_whatever_else_is_off(case):
    faded = CENTRES.copy()
    faded[4] = 0.25 * CENTRES[4] + 0.75 * CENTRES[:4].mean(0)

    def against(centres, **settings):
        served = drawn(3, EVEN, shift=0.3)  # whose distance is worse
        made = case(drawn(2, EVEN, centres=centres), served=served, **settings)
        return finding_of("baseline", made)

    found = against(faded, skip="labels,coverage")
    assert (found.check.status, "of truck" in found.check.message) == ("failed", True)
    assert (not_passed(found), found.figures["difference"] < 0) == ({"truck": "failed"}, True)
    assert against(CENTRES).check.status == "passed"
    check = against(faded, max_class_loss=1).check
    assert (check.status, check.is_loosened) == ("passed", True)


@pytest.mark.parametrize("extractor", ["inception", "resnet18"])
def test_classes_are_always_judged_by_the_same_network(case, made_up, extractor):
    finding_of("labels", case(drawn(2, EVEN), extractor=extractor))
    assert set(made_up.networks) == {"dinov2_84"}


def test_the_figures_are_those_of_scikit_learn():
    labels = np.repeat([0, 1, 2], [200, 50, 10])
    scored = np.round(np.random.default_rng(0).normal(np.eye(3)[labels]), 1)  # with ties
    for one in range(3):
        own, _ = recognition.separation(labels == one, scored[:, one], np.arange(260))
        assert own == pytest.approx(2 * roc_auc_score(labels == one, scored[:, one]) - 1)
    own = recognition.balanced_accuracy(recognition.confusion(labels, scored))
    assert own == pytest.approx(balanced_accuracy_score(labels, scored.argmax(1)))


def test_an_areas_error_is_its_spread_over_new_groups():
    random, groups = np.random.default_rng(0), np.arange(600) // 10
    is_own = groups % 2 == 0
    draws = (random.normal(is_own + random.normal(size=60)[groups]) for _ in range(300))
    values, errors = np.array([recognition.separation(is_own, one, groups) for one in draws]).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.15)


def test_tiles_of_one_image_do_not_vouch_for_each_other():
    pictures, centres = np.arange(750) // 15, np.random.default_rng(0).normal(0, 2, (50, 40))
    real = Labelled(drawn(1, pictures, centres=centres), pictures % 5)
    accuracies = (
        np.mean(recognition.cross_validated(real, 5, groups).argmax(1) == real.labels)
        for groups in (pictures, np.arange(750))
    )
    assert next(accuracies) < 0.35 < 0.8 < next(accuracies)
