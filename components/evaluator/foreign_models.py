"""Decides once how each model that was trained elsewhere is called, and its output read."""

import contextlib

import numpy as np

from components.evaluator.image_sets import open_generator
from components.evaluator.scoring import Collection
from components.generator import BrokenModel, Reading, output_range
from components.io import model_files, model_folder, storage
from components.settings import GateSettings
from trainer.common import progress
from trainer.common.errors import InputError

_IMAGES, _VALUES = 128, 2**20  # enough of each side to compare their levels


def stated(model: str, settings: GateSettings) -> Reading:
    """Our own models need no telling."""
    if storage.is_file(storage.join(model, model_folder.DESCRIPTION)):
        return Reading()
    if settings.signature != "auto" and model_files.is_onnx(model):
        raise InputError(f"gate.signature: {model} is ONNX, which has none. Leave the setting out.")
    ends = settings.output_range
    return Reading(settings.signature, None if ends == "auto" else ends)


def of_candidate(model: str, real: Collection, settings: GateSettings) -> Reading:
    reading = stated(model, settings)
    if not reading.range and (reading := _matched(model, reading, real)).range:
        low, high = reading.range
        progress.warn(
            f"The candidate's output is read as {low:g} to {high:g}, which matches the real images "
            "best. To say otherwise, or to confirm it, set gate.output_range."
        )
    return reading


def of_baseline(model: str, real: Collection, settings: GateSettings) -> Reading:
    """Its range is never the stated one: misread, it would be easy to beat."""
    try:
        open_generator(model, reading := Reading(stated(model, settings).signature))
    except InputError:  # gate.signature is the candidate's
        reading = Reading()
    return _matched(model, reading, real)


def _matched(model: str, reading: Reading, real: Collection) -> Reading:
    with contextlib.suppress(BrokenModel):  # the verdict will say so
        if not (generator := open_generator(model, reading)).gives_bytes:
            batches = (generator.values(range(n, n + 16)) for n in range(0, _IMAGES, 16))
            values = np.concatenate([_some(batch, _VALUES * 16 // _IMAGES) for batch in batches])
            pixels = np.stack([one.pixels for b in real.blocks(_IMAGES) for one in b.load()])
            return reading._replace(range=output_range.likeliest(values, _some(pixels, _VALUES)))
    return reading


def _some(values: np.ndarray, most: int) -> np.ndarray:
    flat = values.ravel()
    return flat if flat.size <= most else np.random.default_rng(0).choice(flat, most)
