import json
import os

import pytest

from pipeline.config import reading
from pipeline.workdir import overlap
from pipeline.workdir.layout import Workdir
from tests.support import fashion, noise, wgan, wgan_json, write_images
from trainer.common.errors import InputError

FRAMEWORKS = ("tensorflow", "apache_beam", "tfx")


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["--help"], 0, "Exit codes"),
        (["run", "nowhere"], 2, "nowhere does not exist"),
        (["run", "empty"], 2, "empty is empty"),
        (["run", "few"], 2, "Too little data"),
        (["run", "broken.yaml"], 2, "not valid YAML"),
        (["run", "missing.yaml"], 2, "missing.yaml does not exist"),
        (["demo", "--set", "train.step=1"], 2, "Did you mean train.steps?"),
        (["demo", "--set", "train.decay=[bold]2"], 2, "not valid YAML"),
        (["demo", "--workdir", "broken.yaml"], 2, "--workdir: "),
        (["demo", "--set", "serving.path=broken.yaml/x"], 2, "serving.path"),
        (["sample", "--out", "x.png"], 2, "No model is served"),
        (["rollback"], 2, "No model is served"),
        (["promote"], 2, "No model is staged"),
        (["export", "--out", "x.onnx"], 2, "No model is served"),
        (["serve", "--cors", "https://a.example/"], 2, "should be like"),
        (["serve"], 2, "No model is served"),
        (["status"], 0, "No model is served"),
        (["kubeflow", "compile", "few", "--out", "x.yaml"], 2, "name a .yaml config"),
        (["score", "few", "nowhere"], 2, "nowhere does not exist"),
        (["gate", "nowhere", "--data", "few"], 2, "nowhere does not exist"),
        (["tpu-check", "few", "--topology", "v5e"], 2, "--topology"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_answers_come_before_any_framework_is_loaded(tmp_path, arguments, code, words):
    (tmp_path / "empty").mkdir()
    (tmp_path / "broken.yaml").write_text("data: [")
    write_images(tmp_path / "few", noise(3))
    done = wgan(*arguments, cwd=tmp_path, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == code
    assert words in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    assert "click" in imported
    assert imported.isdisjoint(FRAMEWORKS)
    assert not (tmp_path / "wgan-work").exists()


def test_an_error_under_json_is_one_object(tmp_path):
    assert "does not exist" in json.loads(wgan("run", "x", "--json", cwd=tmp_path).stdout)["error"]


def test_init_writes_a_config_that_suits_the_data_and_overwrites_nothing(tmp_path):
    images, labels = fashion()
    write_images(tmp_path / 'My "Shoes": 2', images[:500], labels)
    (tmp_path / "conf").mkdir()
    assert wgan("init", 'My "Shoes": 2', "--out", "conf/a.yaml", cwd=tmp_path).returncode == 0
    config = reading.load(str(tmp_path / "conf/a.yaml"))
    assert (config.name, config.data.path) == ("my-shoes-2", str(tmp_path / 'My "Shoes": 2'))
    assert (config.data.size, config.data.color, config.data.holdout) == ("auto", "gray", 0.3)
    assert "already exists" in wgan("init", ".", "--out", "conf/a.yaml", cwd=tmp_path).stderr


def test_data_exports_however_few_images(tmp_path):
    write_images(tmp_path / "in", noise(2), "ab")
    (tmp_path / "in" / "notes.txt").write_text("hello")
    data = wgan_json("data", "in", "--export", "out", cwd=tmp_path)["data"]
    assert (data["used"], [file["path"] for file in data["skipped"]]) == (2, ["notes.txt"])
    assert (tmp_path / "out/b/00001.png").exists()

    again = f"{tmp_path}/out", Workdir(f"{tmp_path}/work"), reading.load(f"{tmp_path}/in")
    overlap.check_export(*again)
    (tmp_path / "out/b/00001.png").write_bytes((tmp_path / "in/a/00000.png").read_bytes())
    with pytest.raises(InputError, match="could be lost"):
        overlap.check_export(*again)
