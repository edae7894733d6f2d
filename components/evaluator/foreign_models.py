"""Decides once how each model that was trained elsewhere is called, and its output read."""

import contextlib

import numpy as np

from components.evaluator.image_sets import open_generator
from components.evaluator.reference import Collection
from components.generator import BrokenModel, Reading, output_range
from components.ingest.label_matching import match
from components.ingest.sources.base import some_of
from components.io import model_files, model_folder, storage
from components.settings import GateSettings
from trainer.common import progress
from trainer.common.description import in_order
from trainer.common.errors import InputError

_IMAGES, _PIXELS = 128, 2**19  # enough of each side to compare their levels
_MOST_NAMED = 12  # classes


def _is_ours(model: str) -> bool:
    return storage.is_file(storage.join(model, model_folder.DESCRIPTION))


def stated(model: str, settings: GateSettings) -> Reading:
    """Returns how the settings say to call a model and read it. Our own models get the default."""
    if _is_ours(model):
        return Reading()
    if settings.signature != "auto" and model_files.is_onnx(model):
        raise InputError(f"gate.signature: {model} is ONNX, which has none. Leave the setting out.")
    ends = settings.output_range
    return Reading(settings.signature, None if ends == "auto" else ends)


def candidate_reading(model: str, real: Collection, settings: GateSettings) -> Reading:
    """Works out the candidate's signature, output range and class names, and reports them."""
    reading = _for_data(model, stated(model, settings), real)
    if not reading.range and (reading := _matched(model, reading, real)).range:
        low, high = reading.range
        progress.warn(
            f"The candidate's output is read as {low:g} to {high:g}, which matches the real images "
            "best. To say otherwise, or to confirm it, set gate.output_range."
        )
    _announce("candidate", model, reading)
    return reading._replace(renamed=_renamed(model, reading, real))


def _renamed(model: str, reading: Reading, real: Collection) -> tuple[tuple[str, str], ...]:
    """The data's name for each class that the model itself names otherwise."""
    with contextlib.suppress(BrokenModel):  # the verdict will say so
        own = open_generator(model, reading).classes
        names = [own.names[number] for number in own.offered]
        if real.dataset.labels and any(names):
            meant = match(names, real.dataset.labels, "the candidate's", may_be_new=True)
            return tuple((name, other) for name, other in meant.items() if name != other)
    return ()


def baseline_reading(model: str, real: Collection, settings: GateSettings) -> Reading:
    """Works out how to call the baseline and read its output.

    Its range is never the stated one: misread, it would be easy to beat.
    """
    try:
        open_generator(model, reading := Reading(stated(model, settings).signature))
    except InputError:  # gate.signature is the candidate's
        reading = Reading()
    reading = _matched(model, _for_data(model, reading, real), real)
    _announce("baseline", model, reading)
    return reading


def _for_data(model: str, reading: Reading, real: Collection) -> Reading:
    if _is_ours(model):
        return reading
    return reading._replace(
        classes=tuple(in_order(real.dataset.labels)), ground=real.dataset.ground
    )


def _announce(role: str, model: str, reading: Reading) -> None:
    """What was chosen or assumed, since the verdict holds only for that."""
    if _is_ours(model):
        return
    with contextlib.suppress(BrokenModel):  # the verdict will say so
        generator = open_generator(model, reading)
        generator.require_classes()
        (height, width, _), (judged, *others) = generator.shape, generator.outputs
        said = f"The {role} is judged on its output '{judged}', of {width}×{height} px"
        said += f", laid on {reading.ground} like the data" * generator.has_alpha
        if others:
            progress.warn(f"{said}. It also gives {some_of(others)}, which are not judged.")
        else:
            progress.tell(f"{said}.")
        if generator.class_input:
            names = [name or "none" for name in generator.labels]
            order = ", ".join(names[:_MOST_NAMED]) + ", …" * (len(names) > _MOST_NAMED)
            if generator.names_its_classes:
                whose = "in the order that it names itself"
            else:
                whose = "assumed to be in the data's order, since it names none"
            progress.warn(
                f"The {role}'s input '{generator.class_input}' is given classes, {whose}: {order}."
            )


def _matched(model: str, reading: Reading, real: Collection) -> Reading:
    with contextlib.suppress(BrokenModel):  # the verdict will say so
        if not (generator := open_generator(model, reading)).gives_bytes:
            batches = (generator.values(range(n, n + 16)) for n in range(0, _IMAGES, 16))
            values = np.concatenate([_some(batch, _PIXELS * 16 // _IMAGES) for batch in batches])
            pixels = np.stack([one.pixels for b in real.blocks(_IMAGES) for one in b.load()])
            ends = output_range.likeliest(values, _some(pixels, _PIXELS), reading.ground)
            return reading._replace(range=ends)
    return reading


def _some(images: np.ndarray, most: int) -> np.ndarray:
    """Of their pixels, as [n, C]."""
    flat = images.reshape(-1, images.shape[-1])
    return flat if len(flat) <= most else np.random.default_rng(0).choice(flat, most)
