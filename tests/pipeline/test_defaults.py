"""The whole graph at the default recipe and checks, shrunk in size and steps."""

import glob

import numpy as np
import pytest

from benchmarks.common import EMOJI
from components.settings import CHECK_NAMES
from tests import nights
from tests.pictures import scenes
from tests.support import statuses


def test_every_check_judges_a_model_that_saw_features_and_so_short_a_run_is_blocked(tmp_path):
    np.save(tmp_path / "photos.npy", scenes(400))
    settings = ("data.size=16", "train.steps=4", "gate.samples=50", "gate.extractor=resnet18")
    arguments = [f"--set={setting}" for setting in settings]
    result = nights.wgan_json("run", "photos.npy", *arguments, cwd=tmp_path, code=3)
    found = statuses(result["checks"])
    assert (result["turned_off"], result["pushed_version"]) == ([], None)
    assert found["second_opinion"] == found["quality"] == "failed"
    not_run = {name for name in CHECK_NAMES if found[name] == "not_run"}
    assert not_run == {
        "data",
        "baseline",
        "labels",
        "replicas",
        "convergence",
    }


@pytest.mark.slow
def test_a_model_that_saw_features_is_blessed_and_pushed(tmp_path):
    assert glob.glob(EMOJI), "Install Debian's ruby-gemojione."
    settings = ("data.size=32", "train.steps=1600", "gate.samples=150")
    arguments = [f"--set={setting}" for setting in settings]
    result = nights.wgan_json("run", EMOJI, *arguments, cwd=tmp_path)
    assert (result["turned_off"], result["pushed_version"]) == ([], 1)
    assert result["metrics"]["extractor"] == "inception"
    assert statuses(result["checks"])["second_opinion"] == "passed"
