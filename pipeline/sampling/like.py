"""`wgan sample --like`: reads images as the model's data was read, and draws new ones near them."""

import tempfile
from collections.abc import Iterator
from typing import Any

import numpy as np

from components.ingest.index import Row
from components.ingest.ingest import ingest
from components.ingest.label_matching import relabelled
from components.io import image_records, model_folder, storage
from components.settings import BeamSettings, DataSettings
from components.transform.transform import transform
from pipeline.config.reading import anchored
from pipeline.model_choice import ChosenModel
from pipeline.sampling.plan import Plan, Request, Source
from trainer.common import progress
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.common.names import private
from trainer.loop import checkpoints
from trainer.resembling import Resembler

_BATCH = 128
_AS_IN_TRAINING = ("fit", "range")  # of the model's data settings


class Lookalikes:
    """Holds the codes of the images that a request names, and draws new images near them."""

    def __init__(self, model: ChosenModel, labels: Labels, request: Request) -> None:
        assert request.like
        self._resembler = _resembler(model)
        trained_on = model.judged.get("config", {}).get("data", {})
        same: dict[str, Any] = {k: trained_on[k] for k in _AS_IN_TRAINING if k in trained_on}
        if request.label is not None or not labels.names:
            same["labels"] = "none"
        data = DataSettings(path=anchored(request.like), size=max(_shape(model)[:2]), **same)
        rows, self._codes = self._read(data, _shape(model))
        self.sources = _sources(rows, labels, request)

    def _read(
        self, data: DataSettings, shape: tuple[int, int, int]
    ) -> tuple[list[Row], np.ndarray]:
        """The rows in the order of their names, and their codes."""
        with tempfile.TemporaryDirectory(prefix="wgan-like-") as folder:
            decoded, fitted, beam = f"{folder}/decoded", f"{folder}/fitted", BeamSettings()
            ingest(data, max(shape[:2]), beam, decoded)
            dataset = transform(
                decoded, data, beam, fitted, shape=shape, whole=True, keep_repeats=True
            )
            rows = sorted(dataset.used(), key=lambda row: (row.name, row.top, row.left))
            codes = {
                chunk: self._resembler.codes(
                    np.stack([one.pixels for one in image_records.read(f"{fitted}/{chunk}")])
                )
                for chunk in {row.chunk for row in rows}
            }
        return rows, np.stack([codes[row.chunk][row.position] for row in rows])

    def images(self, plan: Plan) -> Iterator[np.ndarray]:
        """Yields the plan's images, uint8 [H, W, C], in its rows' order."""
        for start in range(0, plan.count, _BATCH):
            progress.advance("Sampling", start, plan.count)
            seeds = plan.seeds[start : start + _BATCH]
            labels = np.array([plan.label_of(seed) or 0 for seed in seeds.tolist()])
            codes = self._codes[[plan.source_of(seed) for seed in seeds.tolist()]]
            yield from self._resembler.images(codes, labels, seeds)


def _shape(model: ChosenModel) -> tuple[int, int, int]:
    height, width, channels = model.description["image_shape"]
    return height, width, channels


def _resembler(model: ChosenModel) -> Resembler:
    if not model.has_sound(model_folder.CHECKPOINT):
        raise InputError(
            f"--like needs the checkpoint that is stored with a model, and {model.path} has none. "
            "Name a version, a staged model or a run's candidate."
        )
    checkpoint = checkpoints.load(storage.join(model.path, model_folder.CHECKPOINT))
    if not checkpoint.position.chosen.get("pairing"):
        raise InputError(
            f"--like needs a model that has learned to draw images from their codes, and "
            f"{model.path} has not. Train one with train.network, train.generation, "
            "train.features and train.constraint at their defaults, and without a warm start."
        )
    return Resembler(checkpoint)


def _sources(rows: list[Row], labels: Labels, request: Request) -> list[Source]:
    if request.label is not None or not labels.names:
        label = None if request.label is None else labels.number(request.label)
        return [Source(row.name, label) for row in rows]
    offered = [labels.names[number] for number in labels.offered]
    rows = relabelled(rows, str(request.like), offered, "the --like folder's")
    if bare := next((row for row in rows if not row.label), None):
        raise InputError(
            f"--like {request.like}: the model needs each image's class, and "
            f"{private(bare.name)} has none. Give --label, or put the images in class folders."
        )
    return [Source(row.name, labels.names.index(str(row.label))) for row in rows]
