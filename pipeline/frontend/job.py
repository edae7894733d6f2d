"""One command's hold on its process: where the frameworks log, and what a failure is called."""

import atexit
import contextlib
import gc
import logging
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator

from components.ingest import holdout
from components.io import credentials, deletion
from components.report import notices
from pipeline.config import Config
from pipeline.preflight import require_stack
from pipeline.workdir import overlap, retention
from pipeline.workdir.layout import Scratch, Workdir, new_run_id
from trainer import set_environment
from trainer.common import progress
from trainer.common.errors import InputError, Interrupted, WganError
from trainer.common.names import private

_NO_SPACE = ("No space left on device", "Disk quota exceeded", "database or disk is full")
_LEAST_FREE_BYTES = 1 << 16


class Job:
    """Sets up the process for one command: its logging, its signals and its error messages.

    It takes over the process's signals, and its descriptors 1 and 2. So the command line makes one
    for itself, and the API makes each in a child process.
    """

    def __init__(self, workdir: str, watcher: logging.Handler, verbose: bool = False) -> None:
        self._workdir, self._verbose = workdir, verbose
        self._log_path: str | None = None
        self._is_stopping = False
        self.run_id = new_run_id()
        set_environment()
        progress.LOGGER.propagate = False
        progress.LOGGER.addFilter(self._stop_if_unheard)
        progress.LOGGER.addHandler(watcher)
        progress.LOGGER.addHandler(notices.Listener())
        signal.signal(signal.SIGTERM, self._stop)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            signal.signal(signal.SIGINT, self._stop)

    @property
    def workdir(self) -> Workdir:
        return Workdir.at(self._workdir)

    def log_to_workdir(self) -> None:
        self.workdir.create()
        self._divert_logging(self.workdir / f"logs/{self.run_id}.log")
        # TFX's imports leave millions of objects, and walking them costs about five seconds.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)

    @contextlib.contextmanager
    def scratch(self, config: Config) -> Iterator[Scratch]:
        """Yields a scratch folder, for a command that reads the data outside the graph.

        It also checks the folders for overlap, starts the log, and prunes the work folder.
        """
        overlap.check(self.workdir, config)
        holdout.sources(config.data)
        self.log_to_workdir()
        with (
            retention.upheld(self.workdir, config, is_exclusive=False),
            self.workdir.scratch(config, self.run_id) as scratch,
        ):
            yield scratch

    @contextlib.contextmanager
    def temporary_log(self) -> Iterator[None]:
        """Sends the frameworks' logging to a temporary file, which stays only on failure.

        It is for a command that writes nothing to the work folder.
        """
        descriptor, path = tempfile.mkstemp(".log", "wgan-")
        os.close(descriptor)
        self._divert_logging(path)
        yield
        deletion.remove(deletion.by_name(path, r"wgan-\w+\.log"))

    def expect(self, *stages: str) -> None:
        """Tells the display which stages come first, so that it can show cached ones.

        A stage reports nothing when TFX finds its result in the cache, so it counts as cached once
        a later one of these has reported. The last must be one that is never cached.
        """
        progress.LOGGER.info("", extra={"expected": stages})

    def explain(self, error: BaseException) -> WganError:
        """Turns any error into one that a user can act on, and logs an unexpected traceback."""
        # Beam and TensorFlow wrap an interruption in errors of their own, which may be taken for
        # bad input.
        if isinstance(error, WganError) and not (
            self._is_stopping and isinstance(error, InputError)
        ):
            error.args = (credentials.redacted(str(error)),)
            return error
        if self._is_stopping or isinstance(error, KeyboardInterrupt):
            return Interrupted("Stopped. Run the same command to go on.")
        details = progress.escape_controls(
            credentials.redacted("".join(traceback.format_exception(error)))
        )
        where = f"\nThe log has the details: {self._log_path}" if self._log_path else ""
        try:
            if self._log_path or self._verbose:
                os.write(2, details.encode())
        except OSError:
            where = ""
        summary = (credentials.redacted(str(error)).strip().splitlines() or [""])[-1][:300]
        summary = f"{type(error).__name__}: {private(summary)}"
        if any(words in details for words in _NO_SPACE) or self._log_has_no_room():
            return WganError(
                f"The disk is full ({summary}). Free some space, and run the same command again. "
                f"The work folder is {os.path.abspath(self._workdir)}."
            )
        return WganError(summary + where)

    def _log_has_no_room(self) -> bool:
        """SQLite, for one, reports a full disk as any other I/O error."""
        with contextlib.suppress(OSError):
            return shutil.disk_usage(self._log_path or "").free < _LEAST_FREE_BYTES
        return False

    def _stop(self, *_: object) -> None:
        self._is_stopping = True
        raise KeyboardInterrupt("stopped")  # without a message, Beam makes it a RuntimeError

    def _stop_if_unheard(self, record: logging.LogRecord) -> bool:
        """An interruption is lost if it lands in a destructor, or in a library's bare `except`."""
        is_at_work = threading.current_thread() is threading.main_thread() and not sys.exc_info()[0]
        if self._is_stopping and is_at_work:
            self._stop()
        return True

    def _divert_logging(self, path: str) -> None:
        """Must come before a framework's import. It moves the descriptors, as C++ logs there."""
        require_stack()
        if self._verbose:
            logging.basicConfig(level=logging.INFO, handlers=[progress.plain_handler()])
        else:
            self._log_path = path
            with open(path, "ab") as log:
                os.dup2(log.fileno(), 2)
        os.dup2(2, 1)
        # Lines that a full disk refused would otherwise turn the exit code into 120.
        atexit.register(_discard_output)
        progress.LOGGER.info("", extra={"bar": ("Loading TensorFlow", 0, None, "")})


def _discard_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
