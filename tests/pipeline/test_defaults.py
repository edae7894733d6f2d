"""The whole graph at the default recipe and checks, shrunk in size and steps."""

import numpy as np
import pytest

from components.rules import RULES
from tests import nights
from tests.pictures import scenes
from tests.support import fashion, statuses


def test_every_check_judges_a_model_that_saw_features_and_so_short_a_run_is_blocked(tmp_path):
    np.save(tmp_path / "photos.npy", scenes(400))
    settings = ("data.size=16", "train.steps=4", "gate.samples=50", "gate.extractor=resnet18")
    arguments = [f"--set={setting}" for setting in settings]
    result = nights.wgan_json("run", "photos.npy", *arguments, cwd=tmp_path, code=3)
    found = statuses(result["checks"])
    assert (result["turned_off"], result["pushed_version"]) == ([], None)
    assert found["second_opinion"] == found["quality"] == "failed"
    not_run = {name for name in RULES if found[name] == "not_run"}
    assert not_run == {
        "data",
        "baseline",
        "labels",
        "replicas",
        "convergence",
    }


@pytest.mark.slow
def test_a_model_that_saw_features_is_blessed_and_pushed(tmp_path):
    clothes = fashion()[0].reshape(-1, 28, 28, 1)
    dyes = np.random.default_rng(0).uniform(0.3, 1, [len(clothes), 1, 1, 3])
    np.save(tmp_path / "photos.npy", (clothes * dyes).astype(np.uint8))
    arguments = "--set=train.steps=2500", "--set=gate.samples=100"
    result = nights.wgan_json("run", "photos.npy", *arguments, cwd=tmp_path)
    assert (result["turned_off"], result["pushed_version"]) == ([], 1)
    assert result["metrics"]["extractor"] == "inception"
    assert statuses(result["checks"])["second_opinion"] == "passed"
