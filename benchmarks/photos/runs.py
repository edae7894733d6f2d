"""Each contender's excess distance after so many seconds of training."""

import functools
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from benchmarks.common import PEERS_PYTHON
from benchmarks.photos.ruler import Ruler
from benchmarks.zoo_keeper import keeper_of
from trainer.loop.checkpoints import LATEST
from trainer.pair import to_pixels
from trainer.record import Event
from trainer.step.model import Gan

PAPER: dict[str, Any] = {  # Gulrajani et al. (2017), on the plainest of our networks
    "generation": 1,
    "optimizer": "adam",
    "edge_weight": 0,
    "penalty_every": 1,
    "self_correct": False,
    "critic_steps": 5,
    "learning_rate": 1e-4,
    "decay": 0,
    "batch_size": 64,
}


@functools.cache
def _ruler(data: str) -> Ruler:
    return Ruler(keeper_of(data))


def floor(data: str) -> float:
    return _ruler(data).floor


def ours(data: str, seconds: int, seed: int) -> float:
    return _ruler(data).excess(keeper_of(data).timed(seconds, seed))


def warm_started(data: str, seconds: int, number: int) -> float:
    """After so many runs, each warm-started from the one before."""
    keeper = keeper_of(data)
    model = keeper.timed(seconds)
    for later in range(2, number + 1):
        start = str(Path(model).with_name(LATEST))
        model = keeper.train(f"{seconds}s-run-{later}", minutes=seconds / 60, warm_start=start)
    return _ruler(data).excess(model)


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


def peer(name: str, data: str, seconds: int) -> float:
    """`name` is a PyTorch module beside this one."""
    keeper = keeper_of(data)
    images, samples = keeper.folder / "training.npy", keeper.folder / f"{name}.npy"
    np.save(images, keeper.pixels(keeper.reference.training.rows))
    command = [PEERS_PYTHON, "-m", f"{__package__}.{name}", str(images), str(seconds), str(samples)]
    subprocess.run(command, check=True)
    return _ruler(data).excess(np.load(samples))
