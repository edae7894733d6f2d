"""Lets a larger budget go on from the last state that a smaller one shares with it."""

import os
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from trainer import files, progress
from trainer.loop import checkpoints
from trainer.loop.checkpoints import LATEST, LEVEL, Checkpoint, Position
from trainer.settings import TrainSettings

_BUDGETS = ("train.steps", "train.minutes")


def extends(identity: dict[str, Any], shorter: dict[str, Any]) -> bool:
    changed = {key for key in {*identity, *shorter} if identity.get(key) != shorter.get(key)}
    return any(changed == {key} and 0 < (shorter.get(key) or 0) < identity[key] for key in _BUDGETS)


def shared_state(
    identity: dict[str, Any], settings: TrainSettings, folder: str, others: Sequence[str]
) -> Checkpoint | None:
    """The furthest that a shorter run came before its budget made a difference."""
    paths = [os.path.join(one, name) for one in (folder, *others) for name in (LEVEL, LATEST)]
    positions = {path: checkpoints.peek(path) for path in paths}
    steps = {path: one.step for path, one in positions.items() if one and _agrees(one, identity)}
    for path in sorted(steps, key=steps.__getitem__, reverse=True):
        try:
            state = checkpoints.load(path)
        except checkpoints.Damaged as error:
            progress.warn(f"{error} Training cannot go on from it.")
            continue
        state.position.identity = identity
        state.position.events[0]["settings"] = settings.model_dump(mode="json")
        _copy_grids(os.path.dirname(path), folder, state.position)
        return state
    return None


def _agrees(position: Position, identity: dict[str, Any]) -> bool:
    return not (position.felt_budget or position.has_ended) and extends(identity, position.identity)


def _copy_grids(source: str, target: str, position: Position) -> None:
    for step in {event["step"] for event in position.events if event["event"] == "probe"}:
        name = f"samples/{step:08d}.png"
        if tf.io.gfile.exists(path := os.path.join(source, name)):
            with tf.io.gfile.GFile(path, "rb") as file:
                files.write_atomically(os.path.join(target, name), file.read())
