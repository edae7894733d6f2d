"""The `labels` check and `coverage`'s part on classes, on features drawn around known centres."""

import numpy as np
import pytest

from components.evaluator import findings
from components.evaluator.checks import labels as rule
from components.io.arrays import Described, write_arrays
from components.settings import GateSettings

pytestmark = pytest.mark.fast

NAMES = np.array(["bird", "cat", "dog", "ship", "truck"])
CENTRES = np.random.default_rng(0).normal(0, 0.5, (5, 40))
CENTRES[2] = 0.4 * CENTRES[2] + 0.6 * CENTRES[1]  # dogs look like cats


@pytest.fixture
def found(tmp_path):
    def described(seed, drawn, labels, clarity=1.0, shift=0.0):
        features = np.random.default_rng(seed).normal(clarity * CENTRES[drawn] + shift)
        path = str(tmp_path / f"{seed}.npz")
        write_arrays(path, {"features": features, "labels": labels})
        return Described.of({path: len(drawn)})

    def of(drawn, labels, **how):
        real = (described(seed, EVEN, NAMES[EVEN]) for seed in (1, 2))
        return findings.classes(*real, described(3, drawn, labels, **how))

    return of


EVEN = np.arange(1500) % 5


def test_a_rough_model_passes_though_all_its_features_are_shifted(found):
    evidence = found(EVEN, NAMES[EVEN], clarity=0.6, shift=3 * CENTRES[0])
    assert rule.labels(evidence, GateSettings()).status == "passed"
    assert evidence.utility == pytest.approx(evidence.real.trace() / 1500, abs=0.05)
    assert [check.status for check in rule.rarest_class(evidence, GateSettings())] == ["passed"]


@pytest.mark.parametrize(
    "drawn",
    [
        np.array([0, 2, 1, 3, 4])[EVEN],
        np.array([0, 1, 2, 4, 3])[EVEN],
        np.array([0, 1, 2, 3, 0])[EVEN],
        (EVEN + 1) % 5,
        np.random.default_rng(0).permutation(EVEN),
    ],
    ids=["look-alikes swapped", "two swapped", "one drawn as another", "off by one", "shuffled"],
)
def test_wrong_labels_block_and_are_of_less_use(found, drawn):
    evidence = found(drawn, NAMES[EVEN])
    for settings in (GateSettings(), GateSettings(skip="coverage")):
        assert rule.labels(evidence, settings).status == "failed"
    assert evidence.utility < evidence.real.trace() / 1500 - 0.1


def test_samples_without_labels_are_still_held_to_every_class(found):
    evidence = found(np.array([0, 1, 2, 3, 3])[EVEN], np.full(1500, ""))
    assert rule.labels(evidence, GateSettings()).status == "not_run"
    (check,) = rule.rarest_class(evidence, GateSettings())
    assert (check.status, "for truck" in check.message) == ("failed", True)


def test_a_class_that_nothing_resembles_has_none_of_its_share_and_not_less(found):
    evidence = found(EVEN, NAMES[EVEN])._replace(
        taken_for=np.array([1500, 0, 0, 0, 0]), mistaken_for=np.full(5, 0.1)
    )
    (check,) = rule.rarest_class(evidence, GateSettings())
    assert (check.value, "have 0% of its share" in check.message) == (0, True)
