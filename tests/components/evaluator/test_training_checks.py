import numpy as np
import pytest

from components.evaluator.checks import distance, samples, training
from components.evaluator.evidence import (
    BaselineComparison,
    Distances,
    Numbers,
    Pixels,
    Share,
    TrainingRecord,
)
from components.settings import GateSettings
from trainer import record as records
from trainer.record import Record

SETTINGS = GateSettings()
FALLING = 20 * np.exp(-np.arange(40) / 6) + 2


def record(estimates=FALLING, norm=None, held_out=1.8, offset=0.0, difference=0.0, **start):
    """A run on two replicas, healthy unless told otherwise."""
    random, events = np.random.default_rng(0), []
    for step, estimate in enumerate(estimates, 1):
        events.append({
            "event": "progress", "step": step, "wasserstein": estimate, "penalty": 0.01,
            "gradient_norm": norm or (1 + np.sqrt(1 + abs(estimate) / 5)) / 2, "penalty_weight": 10,
            "critic_loss": -estimate, "critic_loss_deviation": 4, "generator_loss": 0,
            "examples": 3200,
            "replica_losses": list(random.normal([-estimate, offset - estimate], 0.1)),
        })  # fmt: skip
    probe = {
        "event": "probe", "step": len(estimates), "replica_weight_difference": difference,
        "wasserstein_train": 2.0, "wasserstein_train_error": 0.1,
        "wasserstein_held_out": held_out, "wasserstein_held_out_error": 0.1,
    }  # fmt: skip
    first = {"event": "start", "format": 1, "settings": {"constraint": "gradient_penalty"} | start}
    end = {"event": "end", "outcome": "completed"}
    return TrainingRecord.of(Record.decode(records.encode([first, *events, probe, end])))


def failures(run):
    rules = (training.lipschitz, training.convergence, training.replicas)
    checks = [
        training.finite(Numbers(run, True, True), SETTINGS),
        *(rule(run, SETTINGS) for rule in rules),
    ]
    return {check.name for check in checks if check.status != "passed"}


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        ({}, set()),
        ({"norm": 1.7}, {"lipschitz"}),
        ({"norm": 0.5}, {"lipschitz"}),
        ({"estimates": np.r_[FALLING[:20], np.linspace(3, 25, 20)]}, {"convergence"}),
        ({"estimates": np.r_[FALLING[:20], np.tile([15, -8], 10)]}, {"convergence"}),
        ({"held_out": -1.0}, {"convergence"}),
        ({"difference": 1e-4}, {"replicas"}),
        ({"offset": 0.4}, {"replicas"}),
    ],
)
def test_each_fault_fails_its_own_check(fault, expected):
    assert failures(record(**fault)) == expected


@pytest.mark.parametrize(("end", "expected"), [(4.5, set()), (15, {"convergence"})])
def test_the_same_climb_gets_the_same_verdict_however_long_it_takes(end, expected):
    for reports in (100, 4_000):
        climb = np.linspace(2, end, reports)
        assert failures(record(np.r_[FALLING, climb])) == expected


def test_a_null_figure_never_passes():
    assert failures(record(np.r_[FALLING, np.nan])) == {
        "finite",
        "lipschitz",
        "convergence",
        "replicas",
    }


def test_lipschitz_does_not_apply_to_clipping():
    assert training.lipschitz(record(constraint="weight_clipping"), SETTINGS).status == "not_run"


def test_the_quality_limit_is_a_third_of_the_way_to_noise():
    assert distance.quality(Distances(30, 3, 93), SETTINGS).limit == pytest.approx(33)
    assert distance.quality(Distances(30, 3, 2), GateSettings(max_fid=20)).status == "failed"
    assert distance.quality(Distances(np.nan, 3, 93), SETTINGS).status == "failed"


@pytest.mark.parametrize(
    ("distances", "words"),
    [((0, 0, 0), "distance of 0"), ((5, 1e-9, 9), "distance of 0"), ((5, 9, 8), "no worse")],
)
def test_a_floor_or_limit_that_makes_no_sense_is_named(distances, words):
    assert words in distance.senseless(Distances(*distances))
    assert distance.senseless(Distances(80, 9, 120)) is None


def test_a_limit_that_no_model_could_miss_blocks_unless_it_was_stated():
    usual = Share(0.01, 0.01)
    pixels = Pixels(usual, Share(1, 0.8), usual, usual, usual, usual)
    assert "no limit that a model could miss" in samples.realism(pixels, SETTINGS).message
    assert samples.realism(pixels, SETTINGS).status == "failed"
    assert samples.realism(pixels, GateSettings(max_blurred=1)).status == "passed"


def test_small_losses_do_not_add_up():
    served, slide, settings = 10.0, 0.0, GateSettings(tolerance=1)
    for _ in range(30):
        comparison = BaselineComparison(served + 0.4, served, 0, slide)
        if distance.baseline(comparison, settings).status == "passed":
            served, slide = comparison.candidate, distance.slide_after(comparison, settings)
    assert served == pytest.approx(11.2)
    assert distance.slide_after(BaselineComparison(5, 10, 0, slide), settings) == 0
