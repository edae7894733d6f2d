"""Checkpoints are written beside training, and one of the two is enough to resume from."""

import errno
import threading

import numpy as np
import pytest

from tests.support import tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.common import files
from trainer.common.errors import WganError
from trainer.loop.checkpoints import LATEST, Checkpoint, TrainState
from trainer.loop.saving import PREVIOUS, Saver


def state(step, good_step):
    position = TrainState({}, 10, 1, {}, step, good_step=good_step, events=[{"event": "start"}])
    return Checkpoint(position, {"weight": np.full(1000, step, np.float32)})


def save(saver, step, good_step):
    saver.save(state(step, good_step), state(good_step, good_step), lambda: None)
    saver.background.wait()


def resumed(folder):
    """Its step and good step, which the arrays must bear out."""
    found = Saver(str(folder), 1).resume()
    steps = found.position.step, found.position.good_step
    assert (found.arrays["weight"][0], found.good_arrays["weight"][0]) == steps
    return steps


def test_the_good_state_is_written_only_when_it_changes(tmp_path):
    saver, inodes = Saver(str(tmp_path), 1), []
    for steps in ((9, 8), (10, 8), (17, 16)):
        save(saver, *steps)
        inodes.append((tmp_path / PREVIOUS).stat().st_ino)
        assert resumed(tmp_path) == steps
        assert (tmp_path / LATEST).stat().st_size < 5000  # one array, not two
    assert inodes[0] == inodes[1] != inodes[2]


def test_a_kill_between_the_two_writes_resumes_from_the_newer(tmp_path):
    save(Saver(str(tmp_path), 1), 9, 8)
    older = (tmp_path / LATEST).read_bytes()
    save(Saver(str(tmp_path), 1), 17, 16)
    (tmp_path / LATEST).write_bytes(older)
    assert resumed(tmp_path) == (16, 16)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: content[: len(content) // 2],
        lambda content: bytes(len(content)),
        lambda content: content[:-100] + bytes(100),
        lambda content: content.replace(b'weight\\": 10', b'weight\\": 11'),
    ],
    ids=["halved", "zeroed", "values zeroed", "position changed"],
)
@pytest.mark.parametrize(("name", "expected"), [(LATEST, (8, 8)), (PREVIOUS, (9, 9))])
def test_a_damaged_one_is_set_aside_and_the_other_serves(tmp_path, damage, name, expected):
    save(Saver(str(tmp_path), 1), 9, 8)
    content = damage((tmp_path / name).read_bytes())
    (tmp_path / name).write_bytes(content)
    assert resumed(tmp_path) == expected
    assert (tmp_path / f"{name}.damaged").read_bytes() == content


def test_training_goes_on_during_a_write_and_a_failed_one_is_an_error(tmp_path, monkeypatch):
    went_on, steps = threading.Event(), []

    def slow_and_full(path, content):
        assert went_on.wait(60)
        raise OSError(errno.ENOSPC, "No space left on device")

    def observe(event, gan):
        steps.append(event["step"])
        if event["step"] == 6:
            went_on.set()

    monkeypatch.setattr(files, "write_atomically", slow_and_full)
    with pytest.raises(WganError, match=f"{tmp_path} could not .* No space left"):
        loop.train(
            small_data(), tiny(steps=2000, checkpoint_seconds=1e-9), tmp_path, observer=observe
        )
    assert 6 <= steps[-1] < 2000
