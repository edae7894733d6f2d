"""One command's hold on the terminal: what reaches it, and how the command ends."""

import contextlib
import json
import logging
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Iterator
from typing import Any, NoReturn

from rich.console import Console
from rich.text import Text

from components import storage
from pipeline.cli.progress_display import ProgressDisplay
from pipeline.config import Config
from pipeline.preflight import require_stack
from pipeline.workdir import Scratch, Workdir, new_run_id
from trainer import progress
from trainer.errors import InputError, WganError
from trainer.record import finite_or_none

FAILED, BAD_INPUT, BLOCKED = 1, 2, 3


class Session:
    def __init__(self, as_json: bool, verbose: bool) -> None:
        self.as_json, self._verbose = as_json, verbose
        self.log_path: str | None = None
        self.out, self.err = _console_on_copy_of(1), _console_on_copy_of(2)
        self.display = ProgressDisplay(self.err)

    def divert_logging(self, path: str) -> None:
        """Call before importing a framework. It moves the file descriptors, as C++ logs there."""
        require_stack()
        if self._verbose:
            logging.basicConfig(level=logging.INFO)
        else:
            self.log_path = path
            with open(path, "ab") as log:
                os.dup2(log.fileno(), 2)
        os.dup2(2, 1)
        self.display.wait("Loading TensorFlow")

    @contextlib.contextmanager
    def scratch(self, workdir: str, config: Config) -> Iterator[Scratch]:
        """For a command outside the graph: diverts logging, and lends it a folder."""
        work, run_id = Workdir.at(workdir), new_run_id()
        work.create()
        self.divert_logging(work / f"logs/{run_id}.log")
        scratch = Scratch(f"{work.shared(config)}/scratch/{run_id}", f"{work.shared(config)}/cache")
        try:
            yield scratch
        finally:
            storage.delete(scratch.folder)

    @contextlib.contextmanager
    def temporary_log(self) -> Iterator[None]:
        """For a command that writes nothing to the work folder. The log stays only on failure."""
        descriptor, path = tempfile.mkstemp(".log", "wgan-")
        os.close(descriptor)
        self.divert_logging(path)
        yield
        os.remove(path)

    def print_json(self, result: dict[str, Any]) -> None:
        print(json.dumps(finite_or_none(result), allow_nan=False), file=self.out.file, flush=True)

    def end_with(self, verdict: str) -> NoReturn:
        sys.exit(BLOCKED if verdict == "blocked" else 0)


def _console_on_copy_of(descriptor: int) -> Console:
    file = open(os.dup(descriptor), "w", encoding=sys.stdout.encoding, errors="replace")  # noqa: SIM115
    return Console(file=file, markup=False, highlight=False, emoji=False)  # users' text stays text


@contextlib.contextmanager
def session(as_json: bool = False, verbose: bool = False) -> Iterator[Session]:
    """Turns errors into a message and an exit code."""
    current = Session(as_json, verbose)
    progress.LOGGER.propagate = False
    progress.LOGGER.addHandler(current.display)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            yield current
        finally:
            current.display.close()
    except KeyboardInterrupt:
        _fail(current, "Stopped. Run the same command to go on.", FAILED)
    except WganError as error:
        _fail(current, str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
    except Exception as error:
        if current.log_path or verbose:
            traceback.print_exc()
        summary = (str(error).strip().splitlines() or [""])[-1][:300]
        where = f"The log has the details: {current.log_path}" if current.log_path else ""
        _fail(current, f"{type(error).__name__}: {summary}\n{where}".strip(), FAILED)


def _fail(current: Session, message: str, code: int) -> NoReturn:
    current.err.print(Text.assemble(("Error: ", "bold red"), message), soft_wrap=True)
    if current.as_json:
        current.print_json({"error": message})
    sys.exit(code)
