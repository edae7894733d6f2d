"""A larger budget, a start from another model, and a collapse near the end."""

import numpy as np
import pytest

from tests.support import fashion, tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.common.errors import InputError
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.loop import checkpoints, probes, resume
from trainer.loop.checkpoints import Checkpoint, TrainState
from trainer.loop.resume import InitOptions
from trainer.loop.saving import Saver
from trainer.settings import TrainSettings


def arrays(folder):
    return checkpoints.load(str(folder / checkpoints.LATEST)).arrays


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    folder = tmp_path_factory.mktemp("short")
    loop.train(small_data(), tiny(steps=21, conditional=True), folder)
    return folder


def test_more_steps_go_on_from_before_the_decay_and_end_as_an_unbroken_run(short, tmp_path):
    settings, around = tiny(steps=40, conditional=True), InitOptions(other_runs=[str(short)])
    went_on = loop.train(small_data(), settings, tmp_path / "on", options=around)
    unbroken = loop.train(small_data(), settings, tmp_path / "unbroken")
    assert (went_on.resumed_from_step, unbroken.resumed_from_step) == (12, 0)
    np.testing.assert_equal(arrays(tmp_path / "on"), arrays(tmp_path / "unbroken"))
    one, other = (
        [e["critic_loss"] for e in r.record.kept("progress")] for r in (went_on, unbroken)
    )
    assert one == other


@pytest.mark.parametrize(
    ("minutes", "origin", "step", "width"),
    [(30, {}, 500, 16), (60, {}, 0, 32), (60, {"source": "version 1"}, 500, 16)],
)
def test_a_budget_that_calls_for_a_wider_model_starts_afresh(
    minutes, origin, step, width, tmp_path
):
    data, settings = small_data(), TrainSettings(minutes=minutes, device="cpu")
    identity = resume.run_identity(data, TrainSettings(minutes=10))
    start = {"event": "start", "recipe": {"generation": 4}}
    shorter = TrainState(identity, 10, 4, {"width": 16}, 500, events=[start], origin=origin)
    (tmp_path / checkpoints.LEVEL).write_bytes(checkpoints.encode(Checkpoint(shorter, {})))
    saver, around = Saver(str(tmp_path / "on"), 20), InitOptions(other_runs=[str(tmp_path)])
    first = resume.first_state(data, settings, strategy.place(settings), saver, around).position
    assert (first.step, first.chosen["width"]) == (step, width)


def test_only_a_larger_budget_of_the_same_kind_goes_on():
    def extends(new, old):
        return resume.extends(
            *({f"train.{k}": v for k, v in tiny(**one).identity().items()} for one in (new, old))
        )

    assert extends({"steps": None, "minutes": 2}, {"steps": None, "minutes": 1})
    assert not extends({"steps": 8}, {"steps": 9})
    assert not extends({"steps": 9, "seed": 1}, {"steps": 8})
    assert not extends({"steps": 9}, {"steps": None, "minutes": 1})


def test_fine_tuning_matches_classes_by_name_and_counts_all_steps(short, tmp_path):
    path, at_start = str(short / checkpoints.LATEST), {}

    def remember(event, gan):
        if event["event"] == "start":
            at_start.update(gan.read())

    settings = tiny(conditional=True, steps=2, warm_start=path, width="auto")
    result = loop.train(
        small_data(classes="cx"), settings, tmp_path, options=InitOptions(path), observer=remember
    )
    name = "generator/label/kernel"
    np.testing.assert_array_equal(at_start[name][0], arrays(short)[name][2])
    assert (result.record.start["earlier_steps"], result.record.start["started_from"]) == (21, path)
    with pytest.raises(InputError, match="draws 16×16 colour images, and these are 20×16"):
        loop.train(
            small_data(shape=(16, 20, 3)), settings, tmp_path / "other", options=InitOptions(path)
        )


def test_a_late_collapse_exports_the_best_snapshot(tmp_path):
    snapshots = {}

    def collapse(event, gan):
        if event["event"] == "probe":
            snapshots[event["step"]] = gan.read()
        if event["event"] == "progress" and event["step"] >= 120:  # every sample is the same
            for weight in (*gan.networks.generator.weights, *gan.ema):
                weight.assign(weight * 0)

    data = TrainingData.from_arrays(fashion()[0][:300, 6:22, 6:22])
    settings = tiny(steps=128, steps_per_call=4, learning_rate=4e-3)
    record = loop.train(data, settings, tmp_path, observer=collapse).record
    last = record.interventions[-1]
    assert (last["kind"], record.end["outcome"]) == ("collapse", "completed")
    assert 0 < last["back_to_step"] == record.kept("progress")[-1]["step"] <= 96
    np.testing.assert_equal(arrays(tmp_path), snapshots[last["back_to_step"]])


def test_the_score_tells_real_images_from_collapsed_ones():
    real, other = fashion()[0][::40][:256], fashion()[0][1::40][:256]
    earlier = [{"step": 1, "score": probes.score(real, other)}]
    assert not probes.collapse(
        [*earlier, {"step": 2, "score": probes.score(real, fashion()[0][2::40][:256])}]
    )
    assert probes.collapse(
        [*earlier, {"step": 2, "score": probes.score(real, other[[0, 99] * 128])}]
    )
