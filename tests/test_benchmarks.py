"""Each benchmark runs to its end, on few images and a few steps. Its figures then mean nothing."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.support import ROOT, fashion, require_tool, write_images

pytestmark = pytest.mark.slow

BRIEFLY = """
import importlib, sys
import benchmarks
from trainer import loop
train = loop.train
loop.train = lambda data, how, *rest, **more: train(
    data, how.model_copy(update={"steps": 4, "steps_per_call": 2}), *rest, **more
)
b = importlib.import_module(f"benchmarks.{sys.argv.pop(1)}")
from benchmarks.zoo_keeper import keeper_of
model = lambda seed=0: keeper_of("few").stepped(4, seed)
"""
# Each benchmark's call, and something that its last lines hold.
RUNS = {
    "accelerator_sizes": ("b.main('few', '64', 'gpu')", "| 32 | 32 |"),
    "alignment": ("b.main()", "| none |"),
    "artifact_strengths": ("b.main(['few'])", "fresh real images"),
    "balance": ("b.STEPS, b.SAMPLES_IN_CLASS = 2, 125; b.main('few', '1', '0.5')", "%"),
    "device_busy": ("loop.train, b.STEPS, b.WRITE_SECONDS = train, 200, 0; b.main()", "%"),
    "gate_errors": (
        "b.main('fresh', 'few', 0, 0); b.main('broken', 'few', 0, 0); b.table();"
        "b.agree(keeper_of('few'), model())",
        "seeds from 20000",
    ),
    "gate_slide": ("b.RUNS, b.SAMPLES, b.POOL, b.REPEATS = 2, 50, 100, 1; b.main('few')", "slide"),
    "gate_time": ("b.main('few', model(), model(1))", "| later |"),
    "gate_zoo": (
        "b.flatterer.STEPS, b.SEEDS = 2, 1; b.main('few', 'healthy', 'flatter')",
        "trained to please",
    ),
    "grades": ("b.FIRST_ROUND = 60; b.main('few', 'grades.png', model())", "rough"),
    "groups": ("b.DRAWS = 5; b.coverage('few', 'data.size=16')", "| 30 |"),
    "ingest": ("sys.argv += ['scale', '300']; b.main()", "300 small PNGs"),
    "large_scoring": ("b.main(500, 16)", "the same figures"),
    "long_run": ("b.RUNS = {('few-16', 4): [4]}; b.main()", "| few, 16 px | 4 |"),
    "near_duplicates": ("sys.argv += ['time', '400']; b.main()", "| 400 |"),
    "on_jax.__main__": ("sys.argv += ['few', '--seconds=2', 'width=4']; b.main()", "an excess of"),
    "photos.__main__": ("sys.argv += ['ours-cells-180-0']; b.main()", "| cells |"),
    "scoring": ("b.ROUND_SECONDS = 0.01; b.main('resnet18')", "| resnet18 |"),
    "self_correction": (
        "b.SAMPLES, b.STARTS = 20, {'healthy': {}}; b.main([0])",
        "| healthy |",
    ),
    "serving": (
        "import wgan; from components.settings import CHECK_NAMES as every;"
        "wgan.run('few', settings={'train.steps': 2, 'gate.skip': every});"
        "b.ROUNDS, b.SAMPLE_COUNTS = 1, [10]; b.main()",
        "peak MB",
    ),
    "step_cost": ("b.SIDES = {'cpu': [16], 'tpu': [16]}; b.cpu(); b.tpu()", "dollars"),
    "utility": (
        "b.SETTINGS['train.steps'], b.SAMPLES_IN_CLASS = 4, 50;"
        "print(sorted(b.measure('cut', 'few', 'like')))",
        "'verdict'",
    ),
}
TOOLS = {"scoring": "peers", "on_jax.__main__": "jax", "step_cost": "jax"}
# These serve the others. `diffusion` needs diffusers, which no environment here has.
NOT_RUN = {"artifacts", "common", "diffusion", "faults", "flatterer", "slow_bucket", "zoo_keeper"}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder, (images, labels) = tmp_path_factory.mktemp("benchmarks"), fashion()
    rows = np.concatenate([np.flatnonzero(labels == one)[:250] for one in ("bag", "coat")])
    write_images(folder / "few", images[rows], labels[rows])
    (folder / "docs").mkdir()
    (folder / "docs/speed.md").touch()
    return folder


def test_every_benchmark_has_a_run():
    found = {path.stem for path in (ROOT / "benchmarks").glob("[a-z]*")}
    assert found == NOT_RUN | {name.partition(".")[0] for name in RUNS}


@pytest.mark.parametrize("name", RUNS)
def test_it_runs(name, home):
    if name in TOOLS:
        require_tool(TOOLS[name], "installed")
    call, expected = RUNS[name]
    variables = os.environ | {"FEW": "few", "CELLS": "few", "PYTHONPATH": str(ROOT)}
    command = [sys.executable, "-c", BRIEFLY + call, name]
    done = subprocess.run(command, cwd=home, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert expected in done.stdout
