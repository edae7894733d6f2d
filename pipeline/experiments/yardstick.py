"""Trains on part of a data set's training split, and scores on the rest as training goes.

The gate's held-out images are never read, so choosing settings by this cannot flatter a verdict.
"""

import contextlib
import math
import tempfile
from collections.abc import Callable

import numpy as np
import tensorflow as tf

from components.evaluator import image_sets
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.settings import GateSettings
from components.transform.dataset import Dataset
from components.transform.split import TRAIN
from trainer import loop, pair
from trainer.data import TrainingData
from trainer.loop.resume import model_labels
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan

_MOST_SCORED, _SCORED_SHARE = 400, 0.2
_MOST_BYTES = 2**29
_BATCH = 50

Watcher = Callable[[float, float], None]  # seconds of training, and the distance then


class _Finished(Exception):
    """Leaves the trainer before it exports a model that nobody wants."""


def extractor_for(gate: GateSettings) -> catalog.Choice:
    """Returns the extractor that scores trials: the user's choice, or else the quick ResNet-18."""
    is_named = gate.extractor != "auto" or gate.weights
    return catalog.settle(gate if is_named else GateSettings(extractor="resnet18"))


class Yardstick:
    """Scores training settings by a short run, on images set aside from the training split."""

    def __init__(self, dataset: Dataset, gate: GateSettings) -> None:
        rows = image_sets.subsample(dataset.used(TRAIN), _MOST_BYTES // math.prod(dataset.shape))
        count = min(_MOST_SCORED, round(_SCORED_SHARE * len(rows)))
        self.scored_rows, self.training_rows = rows[:count], rows[count:]
        scored, training = (
            [record for block in image_sets.stored(dataset.folder, some) for record in block.load()]
            for some in (self.scored_rows, self.training_rows)
        )
        self.data = TrainingData.from_arrays(
            np.stack([one.pixels for one in training]), [one.label for one in training]
        )
        self.choice = extractor_for(gate)
        self._features = extractor.load(self.choice)
        self._real = fid.Moments.from_features(self._features([one.pixels for one in scored]))
        numbers = {name: number for number, name in enumerate(self.data.labels)}
        self._labels = np.array([numbers.get(one.label, 0) for one in scored], np.int32)

    def run(self, settings: TrainSettings, looks: int = 1, watch: Watcher | None = None) -> float:
        """Trains for `settings.minutes`, and returns the distance: infinite after a breakdown.

        `watch` is called `looks` times, evenly spaced, and may raise to end the run.
        """
        classes = len(model_labels(self.data, settings))
        distances: list[float] = []
        networks: list[pair.Networks] = []

        def observe(event: Event, gan: Gan) -> None:
            is_end, due = (
                event["event"] == "end",
                (len(distances) + 1) * 60 * settings.minutes / looks,
            )
            is_due = event["event"] == "progress" and len(distances) < looks - 1
            if is_end or (is_due and event["seconds"] >= due):
                with tf.device("/CPU:0"):
                    shape = self.data.train.shape
                    networks[:] = networks or [
                        pair.from_recipe(gan.recipe, shape, classes, "float32")
                    ]
                    networks[0].load(gan.read(), averaged=True)
                    failed = event.get("outcome", "completed") != "completed"
                    distances.append(math.inf if failed else self._distance(networks[0]))
                if watch:
                    watch(event["seconds"], distances[-1])
            if is_end:
                raise _Finished

        with tempfile.TemporaryDirectory() as folder, contextlib.suppress(_Finished):
            loop.train(self.data, settings, folder, observer=observe)
        return distances[-1]

    def _distance(self, networks: pair.Networks) -> float:
        latents = tf.random.stateless_normal([len(self._labels), networks.spec.latent_size], [0, 1])
        cuts = [slice(start, start + _BATCH) for start in range(0, len(latents), _BATCH)]
        images = np.concatenate(
            [networks.generate(latents[cut], self._labels[cut], training=True) for cut in cuts]
        )
        if not np.isfinite(images).all():
            return math.inf
        fake = fid.Moments.from_features(self._features(pair.to_pixels(images).numpy()))
        return fid.distance(self._real, fake)
