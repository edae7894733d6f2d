"""The whole state of a run in one safetensors file, with a hash of all that it holds."""

import contextlib
import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import safetensors
import safetensors.numpy
import tensorflow as tf

from trainer.common.errors import InputError
from trainer.record import Event
from trainer.step.model import Arrays

FORMAT = 2
LATEST = "checkpoint.safetensors"
LEVEL = "checkpoint.level.safetensors"  # the last state before the learning rates fall
_MALFORMED = (safetensors.SafetensorError, LookupError, TypeError, ValueError)


class Damaged(InputError):
    """Signals that a checkpoint cannot be parsed, or does not match its hash."""


@dataclass
class TrainState:
    """Holds a run's state apart from its tensors: its step, time, corrections and events."""

    identity: dict[str, Any]
    penalty_weight: float
    generation: int  # of its networks
    chosen: dict[str, Any]  # see `Recipe.chosen`
    step: int = 0
    seconds: float = 0.0  # spent training
    rate_scale: float = 1.0
    recoveries: int = 0
    adjustments: int = 0  # of the penalty weight
    good_step: int = 0  # where a recovery returns to
    new_labels: int = 0  # that the model it started from did not have
    origin: dict[str, Any] = field(default_factory=dict)  # of that model; see `warm_start.state`
    felt_budget: bool = False  # a larger one would by now have led elsewhere
    events: list[Event] = field(default_factory=list)

    @property
    def began_in_first_release(self) -> bool:
        """Returns whether the first release, which had no generations, began this run.

        The first event tells, since it stays in whatever format the run is saved next.
        """
        return bool(self.events) and "generation" not in self.events[0]["recipe"]

    @property
    def steps_in_all(self) -> int:
        """Returns the steps with those before a warm start, so that each run draws new batches."""
        return self.step + self.origin.get("steps", 0)

    @property
    def has_ended(self) -> bool:
        return bool(self.events) and self.events[-1]["event"] == "end"


@dataclass(frozen=True)
class Checkpoint:
    """Holds a run's state, its current arrays, and those of snapshots that it may return to."""

    position: TrainState
    arrays: Arrays
    good_arrays: Arrays = field(default_factory=dict)  # as of `good_step`, unless kept elsewhere
    best_arrays: Arrays = field(default_factory=dict)  # as of `best.step`, if that is earlier


def _hash(position: str, arrays: Arrays) -> str:
    content = hashlib.sha256(position.encode())
    for name, array in sorted(arrays.items()):
        content.update(f"{name} {array.dtype} {array.shape}".encode())
        content.update(array.ravel().data)
    return content.hexdigest()


def encode(checkpoint: Checkpoint) -> bytes:
    """Returns the checkpoint as a safetensors file, with its state and hash in the header."""
    groups = {
        "": checkpoint.arrays,
        "good/": checkpoint.good_arrays,
        "best/": checkpoint.best_arrays,
    }
    arrays = {group + name: array for group in groups for name, array in groups[group].items()}
    position = json.dumps(vars(checkpoint.position))
    metadata = {"format": str(FORMAT), "position": position, "sha256": _hash(position, arrays)}
    return safetensors.numpy.save(arrays, metadata)


def load(path: str) -> Checkpoint:
    """Reads and verifies a checkpoint's file, and raises Damaged if it is corrupt."""
    with tf.io.gfile.GFile(path, "rb") as file:
        return decode(file.read(), path)


def peek(path: str) -> TrainState | None:
    """Returns the run's state from the file's header, unverified, or None if it is unreadable."""
    with contextlib.suppress(tf.errors.OpError, InputError, *_MALFORMED):
        with tf.io.gfile.GFile(path, "rb") as file:
            header = file.read(min(int.from_bytes(file.read(8), "little"), file.size()))
        return _position(json.loads(header)["__metadata__"], path)
    return None


def decode(content: bytes, path: str) -> Checkpoint:
    """Parses and verifies a checkpoint's bytes, or raises Damaged. `path` is for messages."""
    try:
        arrays = safetensors.numpy.load(content)
        header = content[8 : 8 + int.from_bytes(content[:8], "little")]
        metadata = json.loads(header)["__metadata__"]
        position = _position(metadata, path)
        if metadata["format"] != "1" and metadata["sha256"] != _hash(metadata["position"], arrays):
            raise ValueError("it does not match its hash")
    except _MALFORMED as error:
        raise Damaged(f"The checkpoint {path} is damaged ({error}).") from error
    good, best = (
        {name[len(group) :]: arrays.pop(name) for name in list(arrays) if name.startswith(group)}
        for group in ("good/", "best/")
    )
    return Checkpoint(position, arrays, good, best)


def _position(metadata: dict[str, str], path: str) -> TrainState:
    version, fields = int(metadata["format"]), json.loads(metadata["position"])
    if version > FORMAT:
        raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
    return TrainState(**fields | (_first_generation(fields["events"][0]) if version == 1 else {}))


def _first_generation(start: Event) -> dict[str, Any]:
    """Format 1 has no hash, names weights by position, and has its recipe only in its record."""
    recipe = start["recipe"]
    chosen = {
        **{name: recipe[name] for name in ("critic_steps", "optimizer", "augment")},
        **{name: start["settings"][name] for name in ("batch_size", "width", "latent_size")},
        "learning_rate": recipe["generator_rate"],
        "critic_learning_rate": recipe["critic_rate"],
    }
    return {"generation": 1, "chosen": chosen, "felt_budget": True}
