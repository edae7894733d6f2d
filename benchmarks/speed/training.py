"""Quality against training time, for the first generation and for the paper's recipe."""

import functools
import tempfile

import numpy as np
import tensorflow as tf

from benchmarks.common import WORK
from benchmarks.speed import quality
from components.generator import Generator
from components.io import image_records
from components.settings import BeamSettings, DataSettings
from components.transform.split import TRAIN
from components.transform.transform import prepare
from pipeline.sample import ARCHIVE
from trainer import loop
from trainer.data import TrainingData
from trainer.pair import to_pixels
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan

Curve = list[tuple[float, float]]  # seconds of training, and the distance then

PEER_LOOKS = (90, 180, 360, 720)  # seconds
PLAIN = {
    "generation": 1,
    "optimizer": "adam",
    "edge_weight": 0,
    "penalty_every": 1,
    "self_correct": False,
}
PAPER = PLAIN | {"critic_steps": 5, "learning_rate": 1e-4, "decay": 0, "batch_size": 64}


@functools.cache
def sample() -> np.ndarray:
    """The bundled sample's training split."""
    dataset = prepare(DataSettings(path=str(ARCHIVE)), BeamSettings(), str(WORK / "speed/data"))
    chunks = sorted({row.chunk for row in dataset.used(TRAIN)})
    return np.stack([r.pixels for c in chunks for r in image_records.read(f"{dataset.folder}/{c}")])


def ours(seconds: float, seed: int) -> float:
    """A run of its own for each budget, since the learning rate falls to zero at its end."""
    settings = TrainSettings(minutes=seconds / 60, seed=seed, generation=1)
    with tempfile.TemporaryDirectory() as folder:
        model = loop.train(TrainingData.from_arrays(sample()), settings, folder).model
        return quality.distance(Generator(model).images(range(quality.SAMPLES)))


def paper() -> Curve:
    """Scores the generator as it stands, since the paper keeps no average."""
    curve: Curve = []

    def look(event: Event, gan: Gan) -> None:
        if event["event"] == "progress" and event["seconds"] >= PEER_LOOKS[len(curve)]:
            shape = [quality.SAMPLES, gan.networks.spec.latent_size]
            latents, labels = tf.random.stateless_normal(shape, [0, 0]), tf.zeros(shape[0], "int32")
            images = to_pixels(gan.networks.generate(latents, labels, training=False)).numpy()
            curve.append((event["seconds"], quality.distance(images)))

    settings = TrainSettings(minutes=PEER_LOOKS[-1] / 60, **PAPER)
    with tempfile.TemporaryDirectory() as folder:
        loop.train(TrainingData.from_arrays(sample()), settings, folder, observer=look)
    return curve
