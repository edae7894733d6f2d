"""However a command ends, it says so, and in text that a terminal only shows."""

import io
import json
import logging
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from rich.table import Table

from components.report import notices
from components.results import DataSummary
from components.verdict import Check
from pipeline.commands.data import show_data
from pipeline.commands.run import show_run
from pipeline.frontend.terminal import ProgressDisplay, Terminal
from pipeline.kubeflow import entry
from tests.support import fashion, run_record, wgan
from trainer.common import progress
from trainer.common.errors import InputError

# It sets the window's title, clears the screen in two ways, and reverses what follows.
NAME = "a\x1b]0;b\x07\x1b[2J\x9b2J\u202ez"
ACTIVE = {"\x1b", "\x07", "\x9b", "\u202e"}
STOPPED = "Stopped. Run the same command to go on."


def in_session(body, folder, **streams):
    script = f"""
import os, signal, sys
from pipeline.frontend.session import Session
from trainer.common import progress
from trainer.common.errors import InputError
with Session("work", as_json=True) as session:
    session.log_to_workdir()
    {body}
"""
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.run([sys.executable, "-c", script], cwd=folder, text=True, **streams)


@pytest.mark.parametrize("also_full", [None, "stdout", "stderr"])
def test_a_full_disk_is_named_on_every_stream_that_has_room(tmp_path, also_full):
    body = """progress.warn("news")
    os.dup2(os.open("/dev/full", os.O_WRONLY), 2)
    print("a framework's line", file=sys.stderr)"""
    with open("/dev/full", "w") as full:
        done = in_session(body, tmp_path, **({also_full: full} if also_full else {}))
    assert done.returncode == 1
    assert also_full == "stderr" or "Error: The disk is full" in done.stderr
    assert also_full == "stdout" or "The disk is full" in json.loads(done.stdout)["error"]


@pytest.mark.slow
def test_a_run_on_a_file_system_that_is_really_full(tmp_path):
    np.save(tmp_path / "data.npy", fashion()[0][:500])
    (tmp_path / "work").mkdir()
    script = 'mount -t tmpfs -o size=64k none work && exec "$@"'
    run = [sys.executable, "-m", "wgan", "run", "data.npy", "--workdir=work", "--json"]
    command = ["unshare", "-rm", "sh", "-c", script, "sh", *run, "--set=gate.extractor=resnet18"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "disk is full" in json.loads(done.stdout)["error"]
    assert "disk is full" in done.stderr


@pytest.mark.parametrize(
    ("number", "handling"),
    [
        ("SIGTERM", "raise RuntimeError('while running Describe') from None"),
        ("SIGINT", "raise InputError('it cannot be loaded') from None"),
        ("SIGTERM", "pass"),
    ],
)
def test_a_stop_that_a_framework_wraps_or_swallows_is_still_a_stop(tmp_path, number, handling):
    body = f"""try:
        signal.raise_signal(signal.{number})
    except BaseException:
        {handling}
    progress.advance("Scoring", 1, 2)"""
    heeded = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    done = in_session(body, tmp_path, **heeded)
    assert (done.returncode, json.loads(done.stdout)) == (1, {"error": STOPPED})


@pytest.mark.slow
def test_sigterm_during_scoring(tmp_path):
    np.save(tmp_path / "real.npy", fashion()[0][:3000])
    command = [sys.executable, "-m", "wgan", "score", "real.npy", "real.npy", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, "--set=gate.extractor=resnet18"], cwd=tmp_path, **pipes) as it:
        while it.poll() is None and not any(tmp_path.glob("wgan-work/**/evaluation/**/*.*")):
            time.sleep(0.05)
        it.terminate()
        out, err = it.communicate()
    assert (it.returncode, json.loads(out)) == (1, {"error": STOPPED})
    assert "RuntimeError" not in err


@pytest.mark.parametrize(
    ("reported", "cached"),
    [
        (["Ingest", "Test images", "Transform", "Served model"], []),
        (["Transform", "Served model"], ["Ingest"]),
        (["Served model", "Train"], ["Ingest", "Transform"]),
    ],
)
def test_only_a_stage_that_was_passed_over_is_shown_as_unchanged(reported, cached):
    console = Terminal(io.StringIO(), force_terminal=False)
    display = ProgressDisplay(console)
    display.emit(logging.makeLogRecord({"expected": ("Ingest", "Transform", "Served model")}))
    for stage in reported:
        display.emit(logging.makeLogRecord({"stage": (stage, "done")}))
    display.close()
    lines = console.file.getvalue().splitlines()
    assert [line.split()[0] for line in lines if "unchanged" in line] == cached


def test_escape_codes_are_spelled_out_in_lines_bars_tables_and_views():
    # Without colours and bars, the console has no codes of its own to write.
    console = Terminal(io.StringIO(), width=200, force_terminal=False)
    display = ProgressDisplay(console)
    progress.LOGGER.addHandler(display)
    try:
        progress.finish("Ingest", NAME)
        progress.warn(NAME)
        progress.advance(NAME, 1, 2, NAME)
        console.print(display._bars)
    finally:
        progress.LOGGER.removeHandler(display)
        display.close()
    console.print(Table(NAME))
    data = run_record().data.to_dict() | {"skipped": [{"path": NAME, "reason": "?"}]}
    show_data(console, DataSummary(**data))
    checks = [Check("data", "failed", None, None, NAME)]
    show_run(console, run_record(checks=checks, warnings=[NAME], report=NAME))
    shown = console.file.getvalue()
    assert ACTIVE.isdisjoint(shown)
    assert shown.count(r"a\x1b]0;b") == 8  # the warning is shown once


@pytest.mark.parametrize("arguments", [[NAME], ["photos", NAME], ["x", f"--set={NAME}=1"]])
def test_escape_codes_are_spelled_out_in_errors(tmp_path, arguments):
    done = wgan("run", *arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert ACTIVE.isdisjoint(done.stderr)
    assert r"a\x1b]0;b" in done.stderr


@pytest.mark.parametrize("kind", [InputError, ValueError])
def test_escape_codes_are_spelled_out_in_a_clusters_log(capsys, kind):
    with pytest.raises(SystemExit) as ending, entry._task():
        progress.finish("Ingest", NAME)
        raise kind(NAME)
    log = capsys.readouterr().err + str(ending.value.code)
    assert ACTIVE.isdisjoint(log)
    assert log.count(r"a\x1b]0;b") == 2


def test_warnings_come_from_the_data_the_checks_and_the_run_once_each():
    listener = notices.Listener()
    progress.LOGGER.addHandler(listener)
    try:
        progress.warn("Half are masks.")
        progress.warn("The cache was damaged.")
        progress.finish("Ingest", "done")
        checks = [Check("data", "passed", 1, 2, "Fine.")]
        checks += [Check("data", "passed", 1, 2, "It drifted.", warns=True)]
        told = notices.sentences(["Half are masks."], checks)
    finally:
        progress.LOGGER.removeHandler(listener)
    assert told == ["Half are masks.", "It drifted.", "The cache was damaged."]


@pytest.mark.parametrize("command", ["run", "tune"])
def test_missing_weights_stop_a_default_command_before_any_work(tmp_path, command):
    np.save(tmp_path / "images.npy", fashion()[0][:500])
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = wgan(command, "images.npy", cwd=tmp_path, env=offline)
    assert (done.returncode, "Ingest" in done.stderr) == (1, False)
    assert "To work offline" in done.stderr and "gate.weights" in done.stderr
