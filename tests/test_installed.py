"""The project as a user installs it, far from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from uv import find_uv_bin

from tests.support import ROOT, encoded, fashion

pytestmark = pytest.mark.slow

PACKAGES = ("wgan", "pipeline", "components", "trainer")
# So short a run has no chance under the default limits.
TRAIN = {"steps": 20, "width": 4, "batch_size": 16}
GATE = {
    "extractor": "resnet18",
    "samples": 50,
    "max_fid": 5000,
    "skip": "realism,artifacts,coverage,labels,lipschitz,convergence,second_opinion",
}


def output(*command, cwd):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


@pytest.fixture(scope="module", params=["wheel", "git"])
def environment(request, tmp_path_factory):
    """Only our own package is installed. The others are borrowed, without the editable link."""
    home = tmp_path_factory.mktemp(request.param)
    source, folder = home / "source", home / "environment"
    listing = output("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    output(sys.executable, "-m", "venv", "--without-pip", folder, cwd=home)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # its own .pth are not read

    uv = find_uv_bin()
    options = ["--python", folder, "--no-build-isolation", "--no-index", "--no-cache"]
    if request.param == "wheel":
        output(uv, "build", "--wheel", "--out-dir", home, *options, cwd=source)
        (package,) = home.glob("*.whl")
    else:
        author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
        for step in (["init"], ["add", "."], [*author, "commit", "--message=Test"]):
            output("git", *step, cwd=source)
        package = f"wgan-pipeline @ git+file://{source}"
    output(uv, "pip", "install", "--no-deps", *options, package, cwd=home)
    shutil.copytree(source / "examples", folder / "examples")
    shutil.rmtree(source)
    return folder


def test_the_installed_copy_is_whole_and_is_the_one_imported(environment, tmp_path):
    (site,) = environment.glob("lib/*/site-packages")
    script = f"for name in {PACKAGES}: print(__import__(name).__path__[0])"
    imported = output(environment / "bin/python", "-c", script, cwd=tmp_path).splitlines()
    assert imported == [str(site / name) for name in PACKAGES]
    tracked = output("git", "ls-files", *PACKAGES, cwd=ROOT).splitlines()
    assert [name for name in tracked if not (site / name).is_file()] == []


def test_the_whole_demo(environment, tmp_path):
    result = json.loads(output(environment / "bin/wgan", "demo", "--json", cwd=tmp_path))
    assert (result["training"]["steps"], result["turned_off"]) == (1500, [])
    assert result["pushed_version"] == 1
    assert Path(result["config"]["data"]["path"]).is_relative_to(environment)


def test_the_example_of_the_api(environment, tmp_path):
    np.save(tmp_path / "images.npy", fashion()[0][:500])
    config = {"data": {"path": "images.npy"}, "train": TRAIN, "gate": GATE}
    (tmp_path / "short.yaml").write_text(json.dumps(config))
    example = environment / "examples/python_api.py"
    lines = output(environment / "bin/python", example, "short.yaml", cwd=tmp_path).splitlines()
    assert lines[0].startswith("Blessed, and pushed as version 1.")
    assert lines[-2] == "Version 1 drew (200, 28, 28, 1) pixels."
    assert 0 < float(lines[-1].split()[-1]) < GATE["max_fid"]


def test_the_example_of_a_tfx_pipeline(environment, tmp_path):
    (tmp_path / "records").mkdir()
    with tf.io.TFRecordWriter(str(tmp_path / "records/fashion.tfrecord")) as writer:
        for image in fashion()[0][:450]:
            example = tf.train.Example()
            example.features.feature["image"].bytes_list.value.append(encoded(image))
            writer.write(example.SerializeToString())
    example = environment / "examples/tfx_pipeline.py"
    printed = output(environment / "bin/python", example, "records", "out", "2", cwd=tmp_path)
    assert "Versions in out/serving: none" in printed
    assert len(list(tmp_path.glob("out/artifacts/GanEvaluator/blessing/*/NOT_BLESSED"))) == 1
