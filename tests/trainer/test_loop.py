import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.support import noise, tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.common.errors import InputError
from trainer.data import TrainingData
from trainer.loop import probes, recovery
from trainer.record import Record


def poison(times, at_step):
    """An observer that puts a NaN into the critic."""
    left = [times]

    def observe(event, gan):
        if event["event"] == "progress" and event["step"] == at_step and left[0]:
            left[0] -= 1
            weight = gan.networks.critic.weights[0]
            weight.assign(weight * np.nan)

    return observe


def test_a_nan_sends_training_back_to_the_last_good_step_with_a_lower_rate(tmp_path):
    settings = tiny(steps=24, decay=0, learning_rate=1e-4)
    loop.train(small_data(), settings, tmp_path, observer=poison(1, at_step=18))
    record = Record.decode((tmp_path / "record.jsonl").read_bytes())
    (recovery,) = record.interventions
    assert (recovery["kind"], recovery["step"], recovery["back_to_step"]) == ("not_finite", 20, 16)
    rates = {event["step"]: event["learning_rate"] for event in record.kept("progress")}
    assert rates == {step: 1e-4 if step <= 16 else 5e-5 for step in range(2, 25, 2)}

    assert sorted(path.stem for path in (tmp_path / "samples").iterdir()) == [
        "00000016",
        "00000024",
    ]
    charted = set(EventAccumulator(str(tmp_path / "tensorboard")).Reload().Tags()["tensors"])
    assert charted >= {
        "wasserstein", "wasserstein_held_out", "penalty", "gradient_norm_deviation",
        "replica_loss/0", "replica_weight_difference", "images_per_second",
        "samples", "intervention",
    }  # fmt: skip


@pytest.mark.parametrize("first", [0, 3])  # a run may resume on a device with longer calls
def test_a_long_run_keeps_about_as_many_snapshots_each_time_that_it_doubles(first):
    steps = [first]
    for step in range(first, 1_000_000, 100):
        if probes.is_due(step, steps[-1], 100):
            steps.append(step)
    assert steps[:30] == list(range(first, 24_000, 800))
    assert sum(step > 500_000 for step in steps) in (22, 23)  # log 2 / −log 0.97


def test_recoveries_are_bounded_and_a_poisoned_state_is_never_taken_for_good(tmp_path):
    settings = tiny(steps=24, max_recoveries=2, learning_rate=1e-4)
    with pytest.raises(loop.TrainingFailed, match="after 2 recoveries") as failure:
        loop.train(small_data(), settings, tmp_path, observer=poison(99, at_step=16))
    record = failure.value.result.record
    assert [event["back_to_step"] for event in record.interventions] == [0, 0]
    assert record.end["outcome"] == "not_finite"


def figures(norm=1.2, weight=10.0, loss=-3.0):
    shared = {"generator_loss": 0, "penalty": 0}
    return {"gradient_norm": norm, "penalty_weight": weight, "critic_loss": loss, **shared}


@pytest.mark.parametrize(
    ("norm", "weight", "expected"),
    [(1.2, 10, None), (3, 1, 10), (1.0, 1000, 100), (1.0, 20, 10), (1.0, 10, None), (9, 1e4, None)],
)
def test_the_penalty_weight_moves_only_out_of_band_and_within_bounds(norm, weight, expected):
    assert recovery.better_penalty_weight(figures(norm, weight)) == pytest.approx(expected)


def test_divergence_is_a_critic_worse_than_a_constant_one():
    assert recovery.find_breakdown(figures(loss=500)).kind == "diverged"
    assert recovery.find_breakdown(figures(loss=500, weight=1000)) is None
    assert recovery.find_breakdown(figures(loss=-500)) is None


def test_a_wilder_divergence_cuts_the_rate_further():
    mild, wild = (recovery.find_breakdown(figures(loss=loss)) for loss in (500, 30_000))
    assert wild.rate_factor < mild.rate_factor < 1


def test_bad_arrays_are_refused(tmp_path):
    with pytest.raises(InputError, match="uint8"):
        TrainingData.from_arrays(np.zeros((4, 16, 16, 3)))
    with pytest.raises(InputError, match="no labels"):
        loop.train(TrainingData.from_arrays(noise(4)), tiny(conditional=True), tmp_path)
