"""A few of the images that were scored, kept so that the export can be held to them."""

import contextlib

import numpy as np

from components.evaluator.reference import Reference
from components.generator import BrokenModel
from components.io import storage
from components.io.arrays import read_arrays, write_arrays

_FILE_NAME = "specimens.npz"
_COUNT = 8


def save(reference: Reference, model: str, folder: str) -> None:
    """Saves the model's first few samples in `folder`, for the serving check to compare with.

    Row i is seed i. A model that gives no images leaves none.
    """
    with contextlib.suppress(BrokenModel):
        records = [one for block in reference.samples(model, _COUNT) for one in block.load()]
        classes = reference.generator(model).classes
        numbers = [
            classes.for_seed(seed, record.label) if classes.names else 0
            for seed, record in enumerate(records)
        ]
        images = np.stack([record.pixels for record in records])
        arrays = {"images": images, "labels": np.array(numbers)}
        write_arrays(storage.join(folder, _FILE_NAME), arrays)


def load(folder: str) -> dict[str, np.ndarray] | None:
    """Returns the saved `images` and `labels`, or None if there are none."""
    path = storage.join(folder, _FILE_NAME)
    return read_arrays(path) if storage.is_file(path) else None
