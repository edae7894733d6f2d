import dataclasses
import signal
from dataclasses import replace

import numpy as np
import pytest

from tests.support import noise, tiny
from tests.trainer import rig
from trainer import loop, recipe
from trainer.common.errors import InputError, Interrupted
from trainer.data import TrainingData
from trainer.loop import checkpoints
from trainer.loop.resume import InitOptions
from trainer.networks import catalog
from trainer.networks.released import designs
from trainer.settings import TrainSettings

# The weight is far too low, so that the controller's state matters to the result.
LONGER = {"steps": 24, "penalty_weight": 0.01, "learning_rate": 5e-3, "features": "resnet18"}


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
    errors = rig.finish(rig.start_process(tmp_path, LONGER, int(signal.SIGTERM), 18), code=1)
    assert "Stopped at step 18" in errors
    assert saved(tmp_path).position.step == 18
    assert saved(tmp_path).position.penalty_weight > 0.01

    eager_to_save = LONGER | {"checkpoint_seconds": 1e-9}
    rig.finish(rig.start_process(tmp_path, eager_to_save, int(signal.SIGKILL), 22), -signal.SIGKILL)
    assert saved(tmp_path).position.step in (18, 20)  # that write may have been under way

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
    (tmp_path / checkpoints.LATEST).write_bytes(content.replace(b'"format":"2"', b'"format":"9"'))
    with pytest.raises(InputError, match="newer"):
        saved(tmp_path)


class Stop(Exception):
    pass


def at_first_call(observe):
    def observer(event, gan):
        if event["event"] == "progress":
            raise Stop(observe(event, gan))

    return observer


def test_a_resumed_run_keeps_its_generation_and_recipe_after_an_upgrade(tmp_path, monkeypatch):
    settings, data = tiny(critic_steps="auto", augment="auto"), rig.small_data()
    with pytest.raises(Interrupted):
        loop.train(
            data,
            settings,
            tmp_path,
            observer=lambda event, _: event["step"] and signal.raise_signal(signal.SIGINT),
        )
    assert "generator/mapping/kernel" in saved(tmp_path).arrays

    current = catalog.newest("convolutional")
    today = catalog.design("convolutional")
    later = replace(today.on_pixels, builder="tests.trainer.own_networks:plain", optimizer="sgd")
    monkeypatch.setitem(designs.DESIGNS, ("convolutional", current), today)
    monkeypatch.setitem(catalog.NEWEST, "convolutional", current + 1)
    monkeypatch.setattr(catalog, "DEFAULT", replace(later, critic_steps=3, edge_weight=0))
    assert recipe.choose(settings, (16, 16, 3), 40, "cpu").chosen["optimizer"] == "sgd"
    for folder, earlier in ((tmp_path, None), (tmp_path / "warm", tmp_path / checkpoints.LATEST)):
        with pytest.raises(Stop) as stop:
            observer = at_first_call(lambda _, gan: gan.recipe)
            loop.train(
                data,
                settings,
                folder,
                options=InitOptions(earlier and str(earlier)),
                observer=observer,
            )
        plan = stop.value.args[0]
        assert (plan.generation, plan.optimizer, plan.critic_steps) == (current, "orthogonal", 2)
        assert (plan.edge_weight, plan.augment) == (1, ("translation",))


def test_a_later_setting_changes_a_runs_identity_only_when_it_is_used():
    class Later(TrainSettings):
        flavour: str = "auto"

    assert Later().identity() == TrainSettings().identity()
    assert Later(flavour="none").identity() == TrainSettings().identity() | {"flavour": "none"}


def test_a_warm_start_keeps_what_was_learned_and_makes_room_for_a_new_class(tmp_path):
    settings = tiny(conditional=True)
    loop.train(rig.small_data(classes="ab"), settings, tmp_path / "first")
    path, earlier = str(tmp_path / "first" / checkpoints.LATEST), saved(tmp_path / "first").arrays
    at_start, paces = {}, []

    def remember(event, gan):
        if event["event"] == "start":
            at_start.update(gan.read())
        elif event["event"] == "progress":
            paces.append((gan.generator_rate / gan.recipe.generator_rate, 1 / gan.ema_rate))

    grown = rig.small_data(classes="abc")
    loop.train(grown, settings, tmp_path / "second", options=InitOptions(path), observer=remember)
    # After 6 steps, the rates begin low, and the average remembers a twentieth of all steps.
    np.testing.assert_allclose(paces[:2], [(0.25, 1.3), ((2 / 8) ** 0.5, 1.4)], rtol=1e-5)
    assert any(at_start[name].shape != array.shape for name, array in earlier.items())
    for name, array in earlier.items():
        np.testing.assert_array_equal(
            at_start[name][: len(array)] if array.ndim else at_start[name], array
        )

    resplit = dataclasses.replace(grown, split_rule="another")
    with pytest.raises(InputError, match="may have trained on images that are now held out"):
        loop.train(resplit, settings, tmp_path / "third", options=InitOptions(path))
    with pytest.raises(InputError, match="other networks"):
        loop.train(
            grown, tiny(conditional=True, width=8), tmp_path / "fourth", options=InitOptions(path)
        )
