"""Work that goes on beside training, so that the accelerator does not wait for it."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import tensorflow as tf

from trainer.errors import WganError


class Background:
    """Does its tasks in order, on the host. Once one has failed, every later call raises."""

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
        """For that task, or else for all so far."""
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
