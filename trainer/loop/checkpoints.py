"""The whole state of a run in one safetensors file, which appears whole or not at all."""

import json
from dataclasses import dataclass, field
from typing import Any

import safetensors
import safetensors.numpy
import tensorflow as tf

from trainer.errors import InputError
from trainer.record import Event
from trainer.step.model import Arrays

FORMAT = 1
LATEST = "checkpoint.safetensors"


@dataclass
class Position:
    """What the host knows of a run."""

    identity: dict[str, Any]
    penalty_weight: float
    step: int = 0
    seconds: float = 0.0  # spent training
    rate_scale: float = 1.0
    recoveries: int = 0
    adjustments: int = 0  # of the penalty weight
    good_step: int = 0  # where a recovery returns to
    events: list[Event] = field(default_factory=list)


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    arrays: Arrays
    good_arrays: Arrays  # as of `position.good_step`; empty once the run has ended


def encode(checkpoint: Checkpoint) -> bytes:
    good = {f"good/{name}": array for name, array in checkpoint.good_arrays.items()}
    metadata = {"format": str(FORMAT), "position": json.dumps(vars(checkpoint.position))}
    return safetensors.numpy.save(checkpoint.arrays | good, metadata)


def load(path: str) -> Checkpoint:
    with tf.io.gfile.GFile(path, "rb") as file:
        return decode(file.read(), path)


def decode(content: bytes, path: str) -> Checkpoint:
    try:
        arrays = safetensors.numpy.load(content)
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        metadata = header["__metadata__"]
        if int(metadata["format"]) > FORMAT:
            raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
        position = Position(**json.loads(metadata["position"]))
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise InputError(
            f"The checkpoint {path} is damaged ({error}). Delete it to train from the start."
        ) from error
    return Checkpoint(
        position,
        {name: array for name, array in arrays.items() if not name.startswith("good/")},
        {name[5:]: array for name, array in arrays.items() if name.startswith("good/")},
    )


def require_same_run(path: str, saved: Position, identity: dict[str, Any]) -> None:
    changed = sorted(
        k for k in {*saved.identity, *identity} if saved.identity.get(k) != identity.get(k)
    )
    if changed:
        raise InputError(
            f"{path} belongs to a run with another {', '.join(changed)}. "
            "Train into a new folder, or restore the earlier settings and data to resume."
        )


def warm_arrays(path: str, fresh: Arrays, identity: dict[str, Any]) -> Arrays:
    """`fresh`, overwritten with an earlier run's state. Rows for new labels stay fresh."""
    earlier = load(path)
    then, now = earlier.position.identity["split_rule"], identity["split_rule"]
    if then != now:
        raise InputError(
            f"train.warm_start: the earlier model's images were split by '{then}' and these by "
            f"'{now}', so it may have trained on images that are now held out. Restore "
            "data.holdout, or set train.warm_start=false for one run."
        )
    new_labels = len(identity["labels"]) - len(earlier.position.identity["labels"])
    warm = {name: array.copy() for name, array in fresh.items()}
    for name, array in warm.items():
        old = earlier.arrays.get(name)
        if old is not None and old.shape == array.shape:
            array[...] = old
        elif (
            old is not None and old.ndim and array.shape == (len(old) + new_labels, *old.shape[1:])
        ):
            array[: len(old)] = old
        else:
            raise InputError(
                "train.warm_start: the earlier model has other networks, another image size or "
                "another optimizer. Restore those settings, or set train.warm_start=false for "
                "one run."
            )
    return warm
