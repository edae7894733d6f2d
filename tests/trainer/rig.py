"""The trainer's parts, put together without the loop around them.

As a script it trains: `python -m tests.trainer.rig FOLDER SETTINGS_JSON [SIGNAL STEP]`.
"""

import json
import os
import subprocess
import sys

import numpy as np

from tests.support import ROOT, noise, tiny
from trainer import loop
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.loop import run
from trainer.step.stepper import Stepper

# No weight moves, so every update of a step is taken from one state.
AT_REST = {"optimizer": "adam", "learning_rate": 1e-30}


def small_data(count=40, shape=(16, 16, 3), classes="abc"):
    labels = [classes[index % len(classes)] for index in range(count)]
    return TrainingData.from_arrays(noise(count, shape), labels, noise(9, shape, 1), labels[:9])


def assemble(settings, data=None, placement=None):
    data, placement = data or small_data(), placement or strategy.place(settings)
    on_host, gan = run.assemble(data, settings, placement)
    run.fit_codes(gan, on_host, data, placement)
    with placement.strategy.scope():
        gan.paired_share.assign(0.5)  # so that a batch has both kinds of example
    stepper = Stepper(gan, data, placement)
    stepper.seek(0)
    return gan, stepper


def moves(settings, steps=1, data=None, placement=None):
    """How far each variable moves in a few steps, and the figures averaged over replicas."""
    gan, stepper = assemble(settings, data, placement)
    before = gan.read()
    figures = stepper.run(steps).mean(0)
    assert stepper.weight_difference() == 0
    return {name: after - before[name] for name, after in gan.read().items()}, figures


def assert_same_moves(one, other, rounding=2e-7):
    assert max(np.abs(move).max() for move in one[0].values() if move.ndim) > 1000 * rounding
    for name, move in one[0].items():
        np.testing.assert_allclose(other[0][name], move, rtol=1e-4, atol=rounding, err_msg=name)
    np.testing.assert_allclose(other[1], one[1], rtol=1e-4, atol=1e-5)


def gradients(arrays):
    """From a step under `AT_REST`: Adam's first moment is then the summed gradient itself."""
    return {name: array for name, array in arrays.items() if "_m/" in name}


def assert_same_gradients(one, other, share=1e-5):
    assert sum(np.abs(gradient).max() > 1e-3 for gradient in one.values()) > len(one) / 2
    for name, gradient in one.items():
        rounding = share * max(1, np.abs(gradient).max())
        np.testing.assert_allclose(other[name], gradient, rtol=0, atol=rounding, err_msg=name)


def start_process(folder, changes, *interruption, **variables):
    command = [sys.executable, "-m", "tests.trainer.rig", str(folder), json.dumps(changes)]
    return subprocess.Popen(
        [*command, *map(str, interruption)],
        cwd=ROOT,
        env=os.environ | variables,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process, code=0):
    try:
        _, errors = process.communicate(timeout=400)
    finally:
        process.kill()
    assert process.returncode == code, errors[-3000:]
    return errors


if __name__ == "__main__":
    folder, changes, *interruption = sys.argv[1:]

    def interrupt(event, gan):
        if interruption and event["step"] == int(interruption[1]):
            os.kill(os.getpid(), int(interruption[0]))

    settings = tiny(**json.loads(changes))
    strategy.place(settings)
    loop.train(small_data(), settings, folder, observer=interrupt)
