"""A run's two checkpoints: when they are written, and which one a run resumes from.

The previous one is the last good state. It is written only when that changes, and serves both a
recovery and a run whose latest checkpoint is damaged.
"""

import os
import time
from collections.abc import Callable
from dataclasses import replace

import tensorflow as tf

from trainer import files, progress
from trainer.loop import best, checkpoints
from trainer.loop.background import Background
from trainer.loop.checkpoints import LATEST, LEVEL, Checkpoint

PREVIOUS = "checkpoint.previous.safetensors"
_REST = 2  # saves start at least this many times their own duration apart


class Saver:
    def __init__(self, folder: str, every_seconds: float) -> None:
        self.folder, self._every_seconds = folder, every_seconds
        self.background = Background(folder)
        self._started, self._took = time.monotonic(), 0.0
        self._previous_step: int | None = None

    def resume(self) -> Checkpoint | None:
        """With its good arrays, unless it has ended."""
        latest = self._sound(LATEST)
        if latest and latest.position.has_ended:
            return latest
        previous = self._sound(PREVIOUS)
        if previous:
            self._previous_step = previous.position.step
        # It is written first, so after a kill between the two it is the newer one.
        if previous and not (latest and previous.position.step <= latest.position.good_step):
            return replace(previous, good_arrays=previous.arrays)
        if latest is None or latest.good_arrays:
            return latest
        if previous and previous.position.step == latest.position.good_step:
            return replace(latest, good_arrays=previous.arrays)
        latest.position.good_step = latest.position.step
        return replace(latest, good_arrays=latest.arrays)

    def forget_previous(self) -> None:
        """It is another run's, and the next save replaces it."""
        self._previous_step = None

    def is_due(self, until_next_chance: float) -> bool:
        waited = time.monotonic() + until_next_chance - self._started
        return self.background.is_idle and waited >= max(self._every_seconds, _REST * self._took)

    def save(self, now: Checkpoint, good: Checkpoint, first: Callable[[], None]) -> None:
        """Returns at once. `first` runs in the background too, before either is encoded."""
        self._started = time.monotonic()
        self.background.submit(self._write, now, good, first)

    def save_level(self, now: Checkpoint, first: Callable[[], None]) -> None:
        self.background.submit(first)
        self.background.submit(self._store, LEVEL, now)

    def _write(self, now: Checkpoint, good: Checkpoint, first: Callable[[], None]) -> None:
        first()
        step = now.position.good_step
        if not now.position.has_ended and self._previous_step != step:
            if good.position.step == step:
                self._store(PREVIOUS, good)
                self._previous_step = step
            else:  # from a checkpoint that held those arrays, but not the position that they had
                now = replace(now, good_arrays=good.arrays)
        self._store(LATEST, now)
        self._took = time.monotonic() - self._started

    def _store(self, name: str, state: Checkpoint) -> None:
        position = state.position
        if position.has_ended or best.step(position.events) in (None, position.good_step):
            state = replace(state, best_arrays={})
        files.write_atomically(self._path(name), checkpoints.encode(state))

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)

    def _sound(self, name: str) -> Checkpoint | None:
        path = self._path(name)
        try:
            return checkpoints.load(path) if tf.io.gfile.exists(path) else None
        except checkpoints.Damaged as error:
            tf.io.gfile.rename(path, f"{path}.damaged", overwrite=True)
            progress.warn(f"{error} It is set aside as {name}.damaged, and is made again.")
            return None
