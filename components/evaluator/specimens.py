"""A few of the images that were scored, kept so that the export can be held to them."""

import contextlib

import numpy as np

from components import model_folder, storage
from components.evaluator.described import read_arrays, write_arrays
from components.evaluator.scoring import Reference
from components.generator import BrokenModel

_FILE_NAME = "specimens.npz"
_COUNT = 8


def save(reference: Reference, model: str, folder: str) -> None:
    """Row i is seed i. A model that gives no images leaves none."""
    numbers = {name: number for number, name in enumerate(model_folder.labels(model))}
    with contextlib.suppress(BrokenModel):
        records = [one for block in reference.samples(model, _COUNT) for one in block.load()]
        arrays = {
            "images": np.stack([record.pixels for record in records]),
            "labels": np.array([numbers.get(record.label, 0) for record in records]),
        }
        write_arrays(storage.join(folder, _FILE_NAME), arrays)


def load(folder: str) -> dict[str, np.ndarray] | None:
    path = storage.join(folder, _FILE_NAME)
    return read_arrays(path) if storage.is_file(path) else None
