"""The whole state of a run in one safetensors file, with a hash of all that it holds."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import Any

import safetensors
import safetensors.numpy
import tensorflow as tf

from trainer.errors import InputError
from trainer.record import Event
from trainer.step.model import Arrays

FORMAT = 2
LATEST = "checkpoint.safetensors"


class Damaged(InputError):
    pass


@dataclass
class Position:
    """What the host knows of a run."""

    identity: dict[str, Any]
    penalty_weight: float
    generation: int  # of its networks
    chosen: dict[str, Any]  # what each `auto` that shapes the model became, by setting
    step: int = 0
    seconds: float = 0.0  # spent training
    rate_scale: float = 1.0
    recoveries: int = 0
    adjustments: int = 0  # of the penalty weight
    good_step: int = 0  # where a recovery returns to
    new_labels: int = 0  # that the model it started from did not have
    events: list[Event] = field(default_factory=list)

    @property
    def has_ended(self) -> bool:
        return bool(self.events) and self.events[-1]["event"] == "end"


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    arrays: Arrays
    good_arrays: Arrays = field(default_factory=dict)  # as of `good_step`, unless kept elsewhere


def _hash(position: str, arrays: Arrays) -> str:
    content = hashlib.sha256(position.encode())
    for name, array in sorted(arrays.items()):
        content.update(f"{name} {array.dtype} {array.shape}".encode())
        content.update(array.ravel().data)
    return content.hexdigest()


def encode(checkpoint: Checkpoint) -> bytes:
    arrays = checkpoint.arrays | {f"good/{k}": v for k, v in checkpoint.good_arrays.items()}
    position = json.dumps(vars(checkpoint.position))
    metadata = {"format": str(FORMAT), "position": position, "sha256": _hash(position, arrays)}
    return safetensors.numpy.save(arrays, metadata)


def load(path: str) -> Checkpoint:
    with tf.io.gfile.GFile(path, "rb") as file:
        return decode(file.read(), path)


def decode(content: bytes, path: str) -> Checkpoint:
    try:
        arrays = safetensors.numpy.load(content)
        metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])[
            "__metadata__"
        ]
        version, fields = int(metadata["format"]), json.loads(metadata["position"])
        if version > FORMAT:
            raise InputError(f"{path} was written by a newer wgan-pipeline. Upgrade to open it.")
        if version == 1:
            fields |= _first_generation(fields["events"][0])
        elif metadata["sha256"] != _hash(metadata["position"], arrays):
            raise ValueError("it does not match its hash")
        position = Position(**fields)
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise Damaged(f"The checkpoint {path} is damaged ({error}).") from error
    return Checkpoint(
        position,
        {name: array for name, array in arrays.items() if not name.startswith("good/")},
        {name[5:]: array for name, array in arrays.items() if name.startswith("good/")},
    )


def _first_generation(start: Event) -> dict[str, Any]:
    """Format 1 has no hash, names weights by position, and has its recipe only in its record."""
    recipe = start["recipe"]
    chosen = {name: recipe[name] for name in ("critic_steps", "optimizer", "augment")}
    rates = {
        "learning_rate": recipe["generator_rate"],
        "critic_learning_rate": recipe["critic_rate"],
    }
    return {"generation": 1, "chosen": chosen | rates}
