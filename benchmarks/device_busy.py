"""A simulation: how much of the time would a TPU be working, at the nightly example's settings?

The device's step is replaced by a wait, and every write by a slow one. The input pipeline, the
snapshots, the probes, the checkpoints' encoding and TensorBoard are real.
"""

import tempfile
import time
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import tensorflow as tf
from tensorflow.python.data.experimental.ops import testing

from benchmarks.common import print_header, print_row
from pipeline.config import reading
from trainer import loop
from trainer.common import files, progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.step.replica import StepMetrics
from trainer.step.stepper import Stepper

STEP_SECONDS, WRITE_SECONDS, STEPS = 0.005, 5, 20_000
# With the sizes that `auto` gives a TPU.
ON_CPUS = {
    "device": "cpu",
    "replicas": 4,
    "steps_per_call": 100,
    "batch_size": 32,
    "width": 32,
    "latent_size": 128,
}

calls: list[tuple[float, float]] = []  # when each began and ended
written: list[tuple[str, int]] = []


class Waiting(Stepper):
    def _steps(self, batches: Any, steps: tf.Tensor) -> tf.Tensor:
        # TensorFlow's own sleep, which like a device needs nothing of Python.
        waits = iter(tf.data.Dataset.range(2**40).apply(testing.sleep(int(STEP_SECONDS * 1e6))))

        def one_step(done: tf.Tensor) -> list[tf.Tensor]:
            with tf.control_dependencies(tf.nest.flatten(next(batches), expand_composites=True)):
                waited = next(waits)
            with tf.control_dependencies([waited]):
                return [done + 1]

        (done,) = tf.while_loop(lambda done: done < steps, one_step, [0], parallel_iterations=1)
        return tf.fill([self._replicas, len(StepMetrics._fields)], tf.cast(done, tf.float32))

    def run(self, steps: int) -> Any:
        began = time.monotonic()
        figures = super().run(steps)
        calls.extend([(began, time.monotonic())] if steps else [])
        return figures

    def weight_difference(self) -> float:  # the device's work too
        time.sleep(STEP_SECONDS)
        return 0.0


def slow_write(path: str, content: bytes) -> None:
    time.sleep(WRITE_SECONDS)
    written.append((Path(path).name, len(content)))


def main() -> None:
    progress.LOGGER.disabled = True
    config = reading.load(str(Path(__file__).parents[1] / "examples/nightly-tpu.yaml"))
    settings, side = (
        config.train.model_copy(update=ON_CPUS | {"steps": STEPS}),
        int(config.data.size),
    )
    strategy.place(settings)
    images = np.random.default_rng(0).integers(0, 256, (6_000, side, side, 3), np.uint8)
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("trainer.loop.run.Stepper", Waiting),
        mock.patch("trainer.loop.run.export"),
        mock.patch.object(files, "write_atomically", slow_write),
    ):
        loop.train(TrainingData.from_arrays(images[:5_000], None, images[5_000:]), settings, folder)
    seconds, sizes = calls[-1][1] - calls[0][0], [n for name, n in written if "checkpoint" in name]
    in_calls = sum(end - began for began, end in calls)
    print_header(["busy", "waiting for input", "between calls", "checkpoints", "MB each"])
    shares = STEPS * STEP_SECONDS, in_calls - STEPS * STEP_SECONDS, seconds - in_calls
    print_row(
        [*(f"{share / seconds:.1%}" for share in shares), len(sizes), round(max(sizes) / 1e6)]
    )


if __name__ == "__main__":
    main()
