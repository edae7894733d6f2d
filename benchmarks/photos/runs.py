"""Each contender's excess distance after so many seconds of training."""

import functools
import subprocess
from pathlib import Path

import numpy as np
import tensorflow as tf

from benchmarks.common import PEERS_PYTHON
from benchmarks.photos.ruler import Ruler
from benchmarks.speed.training import PAPER
from benchmarks.zoo_keeper import keeper_of
from trainer.data import TrainingData
from trainer.loop.checkpoints import LATEST
from trainer.pair import to_pixels
from trainer.record import Event
from trainer.step.model import Gan


@functools.cache
def _ruler(data: str, label: str | None = None) -> Ruler:
    return Ruler(keeper_of(data), label)


def floor(data: str) -> float:
    return _ruler(data).floor


def ours(data: str, generation: int, seconds: int, seed: int) -> float:
    return _ruler(data).excess(keeper_of(data).timed(seconds, seed, generation))


def one_class(data: str, label: str, earlier_seconds: int, steps: int, seed: int) -> float:
    """After `earlier_seconds` on all classes, which may be none."""
    keeper, ruler = keeper_of(data), _ruler(data, label)
    images = TrainingData.from_arrays(keeper.pixels(ruler.rows(keeper.reference.training)))
    start: str | bool = False
    if earlier_seconds:
        start = str(Path(keeper.timed(earlier_seconds)).with_name(LATEST))
    name = f"{label}-{earlier_seconds}-{steps}-seed-{seed}"
    return ruler.excess(keeper.train(name, images, steps=steps, seed=seed, warm_start=start))


def paper(data: str, seconds: int) -> float:
    """Scores the generator as it stands, since the paper keeps no average."""
    path = keeper_of(data).folder / "paper.npy"

    def look(event: Event, gan: Gan) -> None:
        if event["event"] == "end":
            shape = [_ruler(data).count, gan.recipe.latent_size]
            latents, labels = tf.random.stateless_normal(shape, [0, 0]), tf.zeros(shape[0], "int32")
            np.save(path, to_pixels(gan.networks.generate(latents, labels, training=False)))

    keeper_of(data).train("paper", observer=look, minutes=seconds / 60, **PAPER)
    return _ruler(data).excess(np.load(path))


def dcgan(data: str, seconds: int) -> float:
    keeper = keeper_of(data)
    images, samples = keeper.folder / "training.npy", keeper.folder / "dcgan.npy"
    np.save(images, keeper.pixels(keeper.reference.training.rows))
    command = [PEERS_PYTHON, "-m", "benchmarks.photos.dcgan", images, str(seconds), samples]
    subprocess.run(command, check=True)
    return _ruler(data).excess(np.load(samples))
