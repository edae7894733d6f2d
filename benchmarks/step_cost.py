"""A step's arithmetic: how fast this machine does it, and what it would cost on four v5e chips.

python -m benchmarks.step_cost cpu|tpu
"""

import statistics
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.common import JAX_PYTHON, print_header, print_row
from trainer import recipe
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.loop.run import assemble
from trainer.settings import TrainSettings
from trainer.step.stepper import Stepper
from trainer.tpu_check.lowering import lower

CHIPS, PEAK_GFLOPS, DOLLARS = 4, 197e3, 1.20  # each chip's bfloat16 peak, and its hour
SHARE_OF_PEAK = 0.075  # what the TPU compiler's figures for memory traffic implied
SIDES = {"cpu": (32, 64, 128), "tpu": (64, 128, 256)}  # px
STEPS, MANY_IMAGES = 100_000, 50_000
_MATRIX_SIDE, _TIMED_STEPS = 2_048, 10


def _noise(side: int) -> TrainingData:
    pixels = np.random.default_rng(0).integers(0, 256, [1_000, side, side, 3], np.uint8)
    return TrainingData.from_arrays(pixels)


def gflop(data: TrainingData, plan: recipe.Recipe, replicas: int = 1) -> float:
    """Of one replica's step, as XLA counts them: products with padding are left out."""
    command = [JAX_PYTHON, "-m", "benchmarks.on_jax.count"]
    return float(subprocess.check_output(command, input=lower(data, plan, replicas).hlo)) / 1e9


def _seconds(work: Callable[[], object]) -> float:
    work()
    return statistics.median(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))


def step_seconds(data: TrainingData, **changes: Any) -> float:
    """CPU seconds, which other work on the machine hardly changes."""
    placement = strategy.place(settings := TrainSettings(device="cpu", **changes))
    stepper = Stepper(assemble(data, settings, placement)[1], data, placement)
    stepper.seek(0)
    return _seconds(lambda: stepper.run(_TIMED_STEPS)) / _TIMED_STEPS


def cpu() -> None:
    strategy.place(TrainSettings(device="cpu"))
    matrix = tf.random.normal([_MATRIX_SIDE] * 2)
    peak = 2 * _MATRIX_SIDE**3 / 1e9 / _seconds(lambda: matrix @ matrix)
    print_header(["px", "GFLOP a step", "ms a step", "GFLOP/s", f"of a matmul's {peak:.0f}"])
    for side in SIDES["cpu"]:
        data = _noise(side)
        work = gflop(data, recipe.for_data(TrainSettings(), data, "cpu"))
        rate = work / step_seconds(data)
        figures = f"{work:.1f}", f"{1000 * work / rate:.0f}", f"{rate:.0f}", f"{rate / peak:.0%}"
        print_row([side, *figures])


def tpu() -> None:
    print_header(["px", "batch", "GFLOP a step, on each chip", "ms a step", "minutes", "dollars"])
    for side in SIDES["tpu"]:
        plan = recipe.choose(TrainSettings(), (side, side, 3), MANY_IMAGES, "tpu", replicas=CHIPS)
        work = gflop(_noise(side), plan, CHIPS)
        seconds = work / PEAK_GFLOPS / SHARE_OF_PEAK
        hours = STEPS * seconds / 3600
        sizes = (f"{size:,.0f}" for size in (work, 1000 * seconds, 60 * hours))
        print_row([side, plan.batch_size, *sizes, f"{hours * CHIPS * DOLLARS:.2f}"])


if __name__ == "__main__":
    {"cpu": cpu, "tpu": tpu}[sys.argv[1]]()
