"""Runs `wgan` in a fork of one process that has already imported the frameworks."""

import json
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.nights", "pipeline.runner", "wgan.__main__"])

# The least that the pipeline accepts, under limits that two steps can meet. The serving
# check writes nothing that lasts, and would take a quarter of the time.
TINY = """
name: shop
data: {path: images, size: 16, holdout: 0.22}
train: {steps: 2, steps_per_call: 2, batch_size: 8, width: 4, latent_size: 8, critic_steps: 1,
        augment: [], features: none, device: cpu, replicas: 1}
gate: {extractor: resnet18, samples: 50, max_fid: 1e6, tolerance: 1e6,
       skip: [serving, realism, artifacts, coverage, labels, lipschitz, convergence,
              second_opinion]}
serving: {keep: 2}
"""


class Outcome(NamedTuple):
    returncode: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Night:
    """A command that has started. It leads a process group of its own."""

    def __init__(self, *arguments, cwd, before=None):
        self._folder = tempfile.TemporaryDirectory()
        task = ([*map(str, arguments)], str(cwd), self._folder.name, before)
        self.process = _FORKS.Process(target=_command, args=task)
        self.process.start()

    def outcome(self):
        self.process.join()
        with self._folder as folder:
            streams = (Path(folder, name).read_text() for name in ("stdout", "stderr"))
            return Outcome(self.process.exitcode, *streams)


def _command(arguments, cwd, folder, before):
    from wgan.__main__ import main

    os.setsid()
    os.chdir(cwd)
    os.environ["TMPDIR"] = tempfile.tempdir = folder  # a kill leaves nothing elsewhere
    for descriptor, name in enumerate(("stdout", "stderr"), 1):
        os.dup2(os.open(f"{folder}/{name}", os.O_WRONLY | os.O_CREAT), descriptor)
    if before:
        before()
    sys.exit(main(arguments))


def wgan(*arguments, cwd):
    return Night(*arguments, cwd=cwd).outcome()


def wgan_json(*arguments, cwd, code=0):
    done = wgan(*arguments, "--json", cwd=cwd)
    assert done.returncode == code, done.stderr + done.stdout[:3000]
    return done.json
