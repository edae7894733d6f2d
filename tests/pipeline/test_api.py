import json
import os
import random
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import wgan
from components.pusher.push import push
from components.registry import history
from components.registry.folder import ServingFolder
from components.verdict import Check
from pipeline.frontend.child import Child
from tests import chores
from tests.blessings import blessed, make_believe
from tests.exports import exported
from tests.support import ROOT, noise, run_record, wgan_json

ODD = "<script>alert(1)</script>"


def python(script, cwd, **variables):
    environment = {k: v for k, v in os.environ.items() if not k.startswith("TF_")} | variables
    command = [sys.executable, "-c", script]
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_importing_it_loads_nothing_heavy_and_leaves_the_callers_keras_alone(tmp_path):
    script = """
import os, sys
before = dict(os.environ)
import wgan
assert not {"numpy", "tensorflow", "tfx", "apache_beam"} & set(sys.modules)
assert wgan.status().served_version is None
assert "tensorflow" not in sys.modules and os.environ == before
"""
    assert python(script, tmp_path).stderr == ""


def test_the_list_of_commands_loads_no_framework(tmp_path):
    script = """
import sys
from wgan.__main__ import main
main(["--help"], standalone_mode=False)
assert not {"tensorflow", "tfx", "apache_beam", "kfp"} & set(sys.modules)
"""
    done = python(script, tmp_path)
    assert (done.stderr, "tpu-check" in done.stdout) == ("", True)


@pytest.mark.parametrize("own", ["trainer.py", "pipeline/__init__.py", "components.py"])
def test_a_module_that_hides_ours_is_named_and_not_run(tmp_path, own):
    (tmp_path / own).parent.mkdir(exist_ok=True)
    (tmp_path / own).write_text("print('mine')")
    done = python("import wgan", tmp_path)
    assert f"({tmp_path / own}) hides wgan-pipeline's" in done.stderr.splitlines()[-1]
    assert done.stdout == ""


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: wgan.run("nowhere"), "nowhere does not exist"),
        (lambda: wgan.run("x", settings={"train.step": 1}), "In settings: train.step is not"),
        (lambda: wgan.run({"train": {"steps": 1}}), "In the config: data.path is required"),
        (lambda: wgan.run("x", settings=["train.steps=1"]), "settings is .*, but should be a dict"),
        (lambda: wgan.run((noise(3), [0, 1])), "data has 3 images but 2 labels"),
        (lambda: wgan.score(noise(20), noise(1)[0]), r"fake has the shape \[16, 16, 3\]"),
        (lambda: wgan.score(["a.png", "b.png"], "x"), "real is .*should be a path, or an array"),
        (lambda: wgan.gate([np.ones((2, 2)), np.ones((3, 3))], "x"), "candidate should be"),
        (lambda: wgan.sample(0), "n is 0, but should be a whole number"),
        (lambda: wgan.sample(name=5), "name is 5, but should be text"),
        (lambda: wgan.status(name="../x"), "a name is up to 63"),
        (lambda: wgan.sample(label=["a"]), "should be a class's name or number"),
        (lambda: wgan.sample(10**30), "at most 10,000,000 images"),
        (lambda: wgan.run((noise(2), [[0], [1, 2]])), "labels of data should be"),
        (lambda: wgan.run((noise(2), ["a", None])), "but one is None"),
        (lambda: wgan.run("a\0b"), "should be a path"),
        (lambda: wgan.rollback(), "No model is served"),
    ],
)
def test_a_mistake_is_an_input_error_and_writes_nothing(tmp_path, monkeypatch, call, words):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(wgan.InputError, match=words):
        call()
    assert os.listdir() == []


def test_status_and_rollback_give_what_the_commands_print(tmp_path, caplog):
    for workdir in ("api", "command"):
        serving = ServingFolder(str(tmp_path / workdir / "serving/shoes"))
        for served, name in ((None, "old"), (1, "new")):
            push(make_believe(tmp_path / name, served), serving, keep=5)
        history.save(serving, run_record())
    result = wgan.rollback(workdir=tmp_path / "api")
    assert (result.version, result.restored_version, result.withdrawn_versions) == (3, 1, [2])
    printed = wgan_json("rollback", "--workdir", tmp_path / "command")
    assert json.loads(result.to_json()) == printed | {"model": result.model}
    assert "as version 3" in result._repr_html_()

    (tmp_path / "api/serving/shoes/2024").mkdir()
    (tmp_path / "api/serving/shoes/2024/notes.txt").write_text("mine")
    config = {"name": "shoes", "data.path": "x", "serving.path": tmp_path / "api/serving"}
    status = wgan.status(config=config)
    assert json.loads(status.to_json()) == wgan_json("status", "--workdir", tmp_path / "api")
    withdrawn = {one.version: one.withdrawn for one in status.versions}
    assert withdrawn == {1: False, 2: True, 3: False, 2025: False}  # healed, above the foreign one
    assert "shoes/2024 was not pushed by this pipeline" in caplog.text
    for words in ("Version 2025 is served", "restores 1", "pushed as 1"):
        assert words in status._repr_html_()


def test_sample_gives_the_models_pixels_and_takes_nothing_over(tmp_path, capfd):
    model = exported(tmp_path / "model", labels=("cat", "dog"))
    push(blessed(model), ServingFolder(str(tmp_path / "serving/pets")), keep=5)
    feed = {"seed": tf.constant([7, 8, 9], tf.int64), "label": tf.constant([1] * 3, tf.int64)}
    loaded = tf.saved_model.load(model)
    expected = loaded.signatures["serving_default"](**feed)["image"]

    def process():
        descriptors = [os.fstat(number).st_ino for number in (0, 1, 2)]
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return descriptors, handlers, dict(os.environ), random.getstate()

    before, _ = process(), capfd.readouterr()
    result = wgan.sample(3, seed=7, label="dog", workdir=tmp_path, quiet=True)
    assert process() == before
    assert capfd.readouterr() == ("", "")
    np.testing.assert_array_equal(result.pixels, expected, strict=True)
    served = str(tmp_path / "serving/pets/1")
    assert json.loads(result.to_json()) == {"model": served, "images": 3, "out": None}
    assert "data:image/png" in result._repr_html_()


def test_a_result_shows_users_text_as_text_and_keeps_keys_that_it_does_not_know():
    check = Check("quality", "failed", float("inf"), 2.0, ODD)
    record = run_record(
        verdict="blocked", pushed_version=None, checks=[check], warnings=[ODD], newer={"a": 1}
    )
    assert repr(record) == "<RunRecord: Blocked by quality. Nothing was pushed.>"
    assert record._repr_html_().count("&lt;script&gt;") == 2
    stored = json.loads(record.to_json())
    assert (stored["newer"], stored["checks"][0]["value"]) == ({"a": 1}, None)
    assert "unchanged" not in stored


@pytest.fixture
def chore(monkeypatch, tmp_path):
    """Runs one in a child, off whose path goes any library that has a `tests` package."""
    paths = [path for path in sys.path if not Path(path, "tests/__init__.py").exists()]
    monkeypatch.setattr(sys, "path", paths)
    return lambda command: Child(tmp_path, quiet=False).call(command)


def appears(path):
    for _ in range(1200):
        if path.exists():
            return True
        time.sleep(0.05)
    return False


def test_an_interrupted_call_waits_for_the_work_to_save_its_state(tmp_path, chore):
    def interrupt():
        if appears(tmp_path / "started"):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            chore(chores.work_until_stopped)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert (tmp_path / "saved").exists()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_the_work_stops_and_leaves_no_array_when_its_caller_is_killed(tmp_path, how):
    script = f"""
import numpy as np
from tests import chores
from pipeline.frontend.child import Child
with Child({str(tmp_path)!r}, quiet=True) as child:
    child.path("data", np.ones((3, 8, 8)))
    child.call(chores.work_until_stopped)
"""
    (temporary := tmp_path / "tmp").mkdir()
    options = {"cwd": ROOT, "env": os.environ | {"TMPDIR": str(temporary)}}
    with subprocess.Popen(
        [sys.executable, "-c", script], stderr=subprocess.PIPE, **options
    ) as caller:
        assert appears(tmp_path / "started")
        assert [np.load(path).sum() for path in temporary.glob("*/data.npy")] == [192]
        caller.send_signal(how)
        caller.stderr.read()  # which the child holds open until it ends
    assert ((tmp_path / "saved").exists(), os.listdir(temporary)) == (True, [])


def test_work_that_is_killed_or_fails_is_an_error_after_its_progress(chore, capsys):
    with pytest.raises(wgan.WganError, match="SIGKILL, as when memory runs out"):
        chore(chores.be_killed)
    assert "Ingest         half done" in capsys.readouterr().err
    with pytest.raises(wgan.WganError, match="ZeroDivisionError") as error:
        chore(chores.fail)
    assert "Traceback" in Path(str(error.value).split()[-1]).read_text()
