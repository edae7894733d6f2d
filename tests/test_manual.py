"""The tutorial's commands and the notebook run as they are written."""

import contextlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest
from PIL import Image

from pipeline.sample import ARCHIVE
from tests import servers
from tests.support import ROOT

pytestmark = pytest.mark.slow

PORT = 8501  # `wgan serve`'s own


def commands():
    """Each with the lines that the page shows below it."""
    page = (ROOT / "docs/tutorial.md").read_text()
    for block in re.findall(r"```console\n(.*?)```", page, re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            yield command, shown


def as_pattern(line):
    """Figures may differ on another CPU, and `…` stands for anything."""
    words = re.split(r"(…|\s+|\d[\d,.]*)", line.strip("… "))
    anything = {"…": ".*", " ": r"\s+"} | dict.fromkeys("0123456789", r"[\d,.]+")
    return "".join(anything.get(word[:1], re.escape(word)) for word in words)


def test_the_tutorials_commands_print_what_it_shows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    shutil.unpack_archive(ARCHIVE, "photos")
    missing = []
    with contextlib.ExitStack() as stack:
        for command, shown in commands():
            log = tmp_path / "output.log"
            if command == "wgan serve":
                stack.enter_context(servers.running(command.split(), PORT, tmp_path / "serve.log"))
                continue
            done = subprocess.run(f"{command} > {log} 2>&1", shell=True)
            printed = log.read_text()
            print("$", command, printed[:6000], sep="\n")
            assert done.returncode == 0
            missing += [one for one in shown if not re.search(as_pattern(one), printed, re.S)]
    assert missing == []
    assert Image.open("7.png").size == (28, 28)
    assert Image.open("mine.png").width > 28


def test_the_notebook_ends_with_a_verdict_on_its_samples(tmp_path):
    notebook = nbformat.read(ROOT / "examples/first_model.ipynb", 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=None)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(one.text for one in outputs if one.get("name") == "stdout").splitlines()
    assert printed[1].split()[0] == "blessed"
    assert printed[-1] in ("helps", "hurts", "no_difference")
    pages = [one.data["text/html"] for one in outputs if one.output_type == "execute_result"]
    assert (len(pages), "<img" in pages[1]) == (3, True)
