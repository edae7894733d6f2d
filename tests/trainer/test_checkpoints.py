import dataclasses
import signal

import numpy as np
import pytest

from tests.support import noise, tiny
from tests.trainer import rig
from trainer import loop
from trainer.data import TrainingData
from trainer.errors import InputError, Interrupted
from trainer.loop import checkpoints

# The weight is far too low, so that the controller's state matters to the result.
LONGER = {"steps": 24, "penalty_weight": 0.01, "learning_rate": 5e-3}


def saved(folder):
    return checkpoints.load(str(folder / checkpoints.LATEST))


def history(checkpoint):
    clocks = ("seconds", "images_per_second", "settings")
    return [{k: v for k, v in e.items() if k not in clocks} for e in checkpoint.position.events]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    rig.finish(rig.start_process(folder, LONGER))
    return folder


def test_a_run_that_is_killed_and_stopped_ends_bit_for_bit_as_an_unbroken_one(tmp_path, finished):
    eager_to_save = LONGER | {"checkpoint_seconds": 1e-9}
    rig.finish(rig.start_process(tmp_path, eager_to_save, int(signal.SIGKILL), 18), -signal.SIGKILL)
    assert saved(tmp_path).position.step == 16
    assert saved(tmp_path).position.penalty_weight > 0.01

    errors = rig.finish(rig.start_process(tmp_path, LONGER, int(signal.SIGTERM), 20), code=1)
    assert "Stopped at step 20" in errors
    assert saved(tmp_path).position.step == 20

    rig.finish(rig.start_process(tmp_path, LONGER))
    np.testing.assert_equal(saved(tmp_path).arrays, saved(finished).arrays)
    assert history(saved(tmp_path)) == history(saved(finished))


def test_ctrl_c_saves_and_the_time_budget_carries_over(tmp_path):
    settings = tiny(steps=None, minutes=0.02)

    def interrupt(event, gan):
        if event.get("seconds", 0) > 0.3:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(Interrupted):
        loop.train(rig.small_data(), settings, tmp_path, observer=interrupt)
    stopped = saved(tmp_path).position
    result = loop.train(rig.small_data(), settings, tmp_path)
    seconds = [event["seconds"] for event in result.record.kept("progress")]
    assert result.resumed_from_step == stopped.step > 0
    assert seconds == sorted(seconds)
    assert seconds[-2] < 1.2 <= seconds[-1]


def test_other_settings_or_data_never_resume(finished):
    with pytest.raises(InputError, match=r"another train\.seed"):
        loop.train(rig.small_data(), tiny(seed=1, **LONGER), finished)
    with pytest.raises(InputError, match="another data"):
        loop.train(TrainingData.from_arrays(noise(40, seed=5)), tiny(**LONGER), finished)


def test_a_damaged_or_newer_checkpoint_is_named(tmp_path, finished):
    content = (finished / checkpoints.LATEST).read_bytes()
    (tmp_path / checkpoints.LATEST).write_bytes(content[:-100])
    with pytest.raises(InputError, match="damaged"):
        saved(tmp_path)
    (tmp_path / checkpoints.LATEST).write_bytes(content.replace(b'"format":"1"', b'"format":"9"'))
    with pytest.raises(InputError, match="newer"):
        saved(tmp_path)


def test_a_warm_start_keeps_what_was_learned_and_makes_room_for_a_new_class(tmp_path):
    settings = tiny(conditional=True)
    loop.train(rig.small_data(classes="ab"), settings, tmp_path / "first")
    path, earlier = str(tmp_path / "first" / checkpoints.LATEST), saved(tmp_path / "first").arrays
    at_start = {}

    def remember(event, gan):
        if event["event"] == "start":
            at_start.update(gan.read())

    grown = rig.small_data(classes="abc")
    loop.train(grown, settings, tmp_path / "second", warm_start=path, observer=remember)
    assert any(at_start[name].shape != array.shape for name, array in earlier.items())
    for name, array in earlier.items():
        np.testing.assert_array_equal(
            at_start[name][: len(array)] if array.ndim else at_start[name], array
        )

    resplit = dataclasses.replace(grown, split_rule="another")
    with pytest.raises(InputError, match="may have trained on images that are now held out"):
        loop.train(resplit, settings, tmp_path / "third", warm_start=path)
    with pytest.raises(InputError, match="other networks"):
        loop.train(grown, tiny(conditional=True, width=8), tmp_path / "fourth", warm_start=path)
