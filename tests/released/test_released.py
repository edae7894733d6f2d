"""What a release stored must open."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from fastapi.testclient import TestClient
from PIL import Image

from components.io import model_folder, seen_list
from components.registry import history
from components.registry.folder import ServingFolder
from pipeline.serve import app
from pipeline.serve.models import Models
from tests import nights
from tests.released.make_fixtures import STOPPED
from tests.support import tiny, wgan_json
from tests.trainer.rig import small_data
from trainer import record
from trainer.data import TrainingData
from trainer.loop import train
from trainer.loop.resume import InitOptions
from trainer.record import Record
from trainer.settings import TrainSettings

# The released config's list, and the later checks that so short a run has no chance under.
SKIP = "gate.skip=realism,coverage,lipschitz,convergence,artifacts,labels,second_opinion"


def assert_holds(now, then):
    """Every released JSON key is still there, with its value."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_holds(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def weights_like(stored, gan):
    """Named as in that checkpoint: the first format has positions, and later ones names."""
    networks = gan.networks
    if "generator/0" not in stored:
        groups = ("generator/", "critic/", "average/")
        return {name: array for name, array in gan.read().items() if name.startswith(groups)}
    every = {"generator": networks.generator.weights, "critic": networks.critic.weights}
    return {
        f"{name}/{index}": weight.numpy()
        for name, weights in (every | {"average": gan.ema}).items()
        for index, weight in enumerate(weights)
    }


def test_status_says_what_it_said(home, facts):
    assert_holds(wgan_json("status", "--config=shop.yaml", cwd=home), facts["status"])


def test_every_run_record_reads_back_as_it_was_stored(home):
    stored = [json.loads(path.read_text()) for path in sorted(home.glob("serving/*/runs/*.json"))]
    assert len(stored) > 1
    (folder,) = home.glob("serving/*")
    assert_holds([one.to_dict() for one in history.recent(ServingFolder(str(folder)), 99)], stored)


def test_the_served_version_gives_the_same_images(home):
    client = TestClient(app.create(Models(ServingFolder(str(home / "serving/shop")))))
    for path in ("shop", "shop/versions/1"):  # version 3 restores it
        answer = client.post(
            f"/v1/models/{path}:predict", json={"inputs": {"seed": [1], "label": [1]}}
        )
        served = np.array(answer.json()["outputs"])[0, ..., 0]
        np.testing.assert_allclose(served, Image.open(home / "samples/000001.png"), atol=1)


def test_a_rollback_brings_the_withdrawn_model_back(home):
    assert wgan_json("rollback", 2, "--config=shop.yaml", cwd=home)["version"] == 4
    hashes = [model_folder.file_hashes(str(home / f"serving/shop/{n}")) for n in (2, 4)]
    assert hashes[0] == hashes[1]


@pytest.mark.parametrize("home", [Path(__file__).with_name("format-3.tar.xz")], indirect=True)
def test_the_first_command_takes_names_and_lists_out_of_the_versions(home, facts):
    def leaks():
        files = (path for path in home.glob("serving/**/*") if path.is_file())
        return {p.name for p in files if b"Planted" in p.read_bytes() or "seen" in p.name}

    before = np.load(home / "serving/shop/3/assets.extra/seen_images.npz")
    assert {"seen_images.npz", "report.html", "manifest.json"} < leaks()
    wgan_json("status", "--config=shop.yaml", cwd=home)
    assert leaks() == set()
    serving = ServingFolder(str(home / "serving/shop"))
    assert [version.damage() for version in serving.pushed()] == [[]] * 3
    now = seen_list.load(seen_list.find_list(serving.version_path(3)))
    np.testing.assert_array_equal(now.content[now.trained], before["content"][before["trained"]])
    np.testing.assert_array_equal(now.tokens, seen_list.tokens_of(before["perceptual"]))
    assert wgan_json("promote", "--config=shop.yaml", cwd=home)["pushed_version"] == 4
    assert seen_list.find_list(serving.version_path(4))


def test_a_checkpoint_from_mid_run_takes_the_step_that_the_release_took(home, facts):
    reached = {}

    def remember(event, gan):
        reached.update(weights_like(before, gan))

    before, after = (
        safetensors.numpy.load_file(home / run / "checkpoint.safetensors")
        for run in ("stopped", "finished")
    )
    stated = Record.decode((home / "finished" / record.FILE_NAME).read_bytes()).start["settings"]
    settings = tiny(features=stated.get("features", "auto"), **facts["alone"])
    result = train(small_data(), settings, home / "stopped", observer=remember)
    assert (result.resumed_from_step, result.record.end["step"]) == (3, 4)
    ours, theirs = (
        np.concatenate([(arrays[name] - before[name]).ravel() for name in reached])
        for arrays in (reached, after)
    )
    assert np.linalg.norm(ours - theirs) < 0.01 * np.linalg.norm(theirs)


def test_a_warm_start_takes_the_served_versions_weights(home, facts):
    path = home / "serving/shop/3/assets.extra/checkpoint.safetensors"
    labels = model_folder.labels(str(home / "serving/shop/3"))
    data = TrainingData.from_arrays(np.zeros((10, 16, 16, 1), np.uint8), labels)
    data = TrainingData(data.train, None, "new", data.labels, "pixel hash 1, holdout 0.25")
    earlier = safetensors.numpy.load_file(path)

    class Started(Exception):
        pass

    def stop(event, gan):
        raise Started(weights_like(earlier, gan))

    settings = TrainSettings(**facts["runs"][0]["config"]["train"])
    with pytest.raises(Started) as started:
        train(data, settings, home / "warm", options=InitOptions(str(path)), observer=stop)
    for name, array in started.value.args[0].items():
        np.testing.assert_array_equal(array, earlier[name], name)


# Whole runs are long, so `make test` takes the newest, and `make test-slow` the rest.
*_OLDER, _NEWEST = sorted(Path(__file__).parent.glob("*.tar.xz"))
whole_run = pytest.mark.parametrize(
    "home",
    [*(pytest.param(path, marks=pytest.mark.slow) for path in _OLDER), _NEWEST],
    ids=lambda path: path.name,
    indirect=True,
)


@whole_run
def test_the_run_that_was_stopped_resumes_in_its_work_folder_and_old_versions_are_pruned(
    home, facts
):
    settings = *STOPPED, "--set=serving.keep=2", f"--set={SKIP}"
    result = nights.wgan_json("run", "shop.yaml", *settings, cwd=home)
    assert (result["training"]["resumed_from_step"], result["training"]["steps"]) == (50, 200)
    assert (result["baseline_version"], result["staged"]) == (3, result["run_id"])  # a rollback
    assert (
        wgan_json("promote", result["staged"], "--config=shop.yaml", cwd=home)["pushed_version"]
        == 4
    )
    assert result["data"]["fingerprint"] == facts["runs"][0]["data"]["fingerprint"]
    assert result.keys() >= facts["runs"][0].keys()
    assert sorted(path.name for path in home.glob("serving/shop/[0-9]*")) == ["3", "4"]


@whole_run
def test_the_withdrawn_model_stays_out(home, facts):
    # Two steps tell no class from another, so the gate must not be what keeps it out.
    settings = "--set=train.seed=1", f"--set={SKIP}", "--set=gate.max_class_loss=1"
    result = nights.wgan_json("run", "shop.yaml", *settings, cwd=home)
    assert result["training"]["run_key"] == facts["runs"][1]["training"]["run_key"]
    assert "rolled back" in result["why_not_pushed"]
