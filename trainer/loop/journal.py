"""What the chief writes for people: the record, TensorBoard's charts and grids of samples."""

import functools
import os
import tempfile
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import tensorflow as tf

from trainer import record
from trainer.common import files, pictures
from trainer.data import TrainingData
from trainer.loop.probes import Probe
from trainer.loop.saving import Background
from trainer.pair import Networks
from trainer.record import Event
from trainer.step.model import Arrays


class Journal:
    """Writes the record, TensorBoard's charts and the sample grids in the background, in order."""

    def __init__(self, folder: str, on_host: Networks, data: TrainingData) -> None:
        self._folder, self._on_host, self._data = folder, on_host, data
        self.background = Background(folder)
        self._probing: Future[None] | None = None
        self._grids: dict[int, bytes] = {}  # by step, until they are written
        # An object store cannot append, so TensorBoard would upload its file at every flush.
        self._spool = tempfile.TemporaryDirectory() if "://" in folder else None

    def chart(self, event: Event) -> None:
        self.background.submit(self._chart, event)

    def probe(self, event: Event, arrays: Arrays) -> None:
        """Measures a snapshot in the background, and adds the estimates and score to `event`.

        It first waits for the previous probe, so that snapshots never pile up.
        """
        if self._probing:
            self.background.wait(self._probing)
        self._probing = self.background.submit(self._look, event, arrays)

    def writing(self, events: list[Event]) -> Callable[[], None]:
        """Returns a task that waits until `events` are complete, and then writes every file."""
        ready = self.background.submit(self._flush_board)

        def write() -> None:
            self.background.wait(ready)
            self._write(record.FILE_NAME, record.encode(events))
            for step in list(self._grids):
                self._write(f"samples/{step:08d}.png", self._grids.pop(step))
            for name in os.listdir(self._spool.name) if self._spool else ():
                with open(os.path.join(self._board_folder, name), "rb") as file:
                    self._write(f"tensorboard/{name}", file.read())

        return write

    def close(self) -> None:
        self.background.close()
        if self._spool:
            self._spool.cleanup()

    @property
    def _board_folder(self) -> str:
        return self._spool.name if self._spool else os.path.join(self._folder, "tensorboard")

    @functools.cached_property
    def _board(self) -> Any:
        return tf.summary.create_file_writer(self._board_folder)

    @functools.cached_property
    def _probe(self) -> Probe:
        return Probe(self._on_host, self._data)

    def _flush_board(self) -> None:
        if "_board" in vars(self):
            self._board.flush()

    def _write(self, name: str, content: bytes) -> None:
        files.write_atomically(os.path.join(self._folder, name), content)

    def _look(self, event: Event, arrays: Arrays) -> None:
        event.update(self._probe.estimates(arrays))
        grid, event["score"] = self._probe.samples(arrays)
        self._grids[event["step"]] = pictures.png(grid)
        with self._board.as_default(step=event["step"]):
            tf.summary.image("samples", grid[None])

    def _chart(self, event: Event) -> None:
        scalars = {name: value for name, value in event.items() if isinstance(value, float)}
        for replica, loss in enumerate(event.get("replica_losses", [])):
            scalars[f"replica_loss/{replica}"] = loss
        with self._board.as_default(step=event["step"]):
            for name, value in scalars.items():
                tf.summary.scalar(name, value)
            if "message" in event:
                tf.summary.text(event["event"], event["message"])
