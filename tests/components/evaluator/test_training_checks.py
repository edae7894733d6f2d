import numpy as np
import pytest

from components.evaluator.checks.convergence import convergence
from components.evaluator.checks.finite import finite_losses
from components.evaluator.checks.lipschitz import lipschitz
from components.evaluator.checks.replicas import replicas
from components.evaluator.training_record import TrainingRecord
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
    return TrainingRecord.from_record(Record.decode(records.encode([first, *events, probe, end])))


def failures(run):
    checks = [
        finite_losses(run),
        *(one(run, SETTINGS) for one in (lipschitz, convergence, replicas)),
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
    assert lipschitz(record(constraint="weight_clipping"), SETTINGS).status == "not_run"
