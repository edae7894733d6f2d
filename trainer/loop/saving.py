"""A run's two checkpoints: when they are written, and which one a run resumes from.

The previous one is the last good state. It is written only when that changes, and serves both a
recovery and a run whose latest checkpoint is damaged.
"""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import tensorflow as tf

from trainer.common import files, progress
from trainer.common.errors import WganError
from trainer.loop import checkpoints, probes
from trainer.loop.checkpoints import LATEST, LEVEL, Checkpoint

PREVIOUS = "checkpoint.previous.safetensors"
_REST = 2  # saves start at least this many times their own duration apart


class Background:
    """Runs tasks in order on one host thread. Once one has failed, every later call raises."""

    def __init__(self, folder: str) -> None:
        self._folder = folder  # where its tasks write
        self._thread = ThreadPoolExecutor(1)
        self._last: Future[None] = self._thread.submit(lambda: None)
        self._failure: Exception | None = None

    def submit(self, task: Callable[..., object], *arguments: Any) -> "Future[None]":
        self._raise_failure()
        self._last = self._thread.submit(self._do, task, *arguments)
        return self._last

    @property
    def is_idle(self) -> bool:
        is_done = self._last.done()
        self._raise_failure()
        return is_done

    def wait(self, task: "Future[None] | None" = None) -> None:
        """Waits for that task, or else for all so far, and raises if any has failed."""
        (task or self._last).result()
        self._raise_failure()

    def close(self) -> None:
        self._thread.shutdown()

    def _do(self, task: Callable[..., object], *arguments: Any) -> None:
        try:
            if not self._failure:
                with tf.device("/CPU:0"):
                    task(*arguments)
        except (OSError, tf.errors.OpError) as error:
            self._failure = WganError(
                f"Training stopped, because {self._folder} could not be kept up to date: {error}. "
                "The same command resumes from the last checkpoint."
            )
            self._failure.__cause__ = error
        except Exception as error:
            self._failure = error

    def _raise_failure(self) -> None:
        if self._failure:
            raise self._failure


class Saver:
    """Writes a run's checkpoints in the background, and picks the one to resume from."""

    def __init__(self, folder: str, every_seconds: float) -> None:
        self.folder, self._every_seconds = folder, every_seconds
        self.background = Background(folder)
        self._started, self._took = time.monotonic(), 0.0
        self._previous_step: int | None = None

    def resume(self) -> Checkpoint | None:
        """Returns the newest sound checkpoint, or None.

        It comes with the arrays of the last good state, unless the run has ended.
        """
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
        """Treats the previous checkpoint as another run's, so that the next save replaces it."""
        self._previous_step = None

    def is_due(self, until_next_chance: float) -> bool:
        waited = time.monotonic() + until_next_chance - self._started
        return self.background.is_idle and waited >= max(self._every_seconds, _REST * self._took)

    def save(self, now: Checkpoint, good: Checkpoint, first: Callable[[], None]) -> None:
        """Starts to write `now`, and `good` if it has changed, and returns at once.

        `first` runs in the background too, before either is encoded.
        """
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
        if position.has_ended or probes.best_step(position.events) in (None, position.good_step):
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
