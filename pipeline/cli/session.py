"""One command's hold on the terminal: what reaches it, and how the command ends."""

import contextlib
import json
import logging
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from rich.console import Console
from rich.text import Text

from components import deletion
from components.ingest.sources.find import find
from pipeline.cli.progress_display import ProgressDisplay
from pipeline.config import Config, reading
from pipeline.local.preflight import require_stack
from pipeline.local.workdir import Scratch, Workdir, new_run_id
from trainer import progress
from trainer.errors import InputError, WganError
from trainer.record import finite_or_none

FAILED, BAD_INPUT, BLOCKED = 1, 2, 3

Result = dict[str, Any]


class Session:
    """As a context manager, it turns an error into a message and an exit code."""

    def __init__(
        self,
        workdir: str = ".",
        overrides: Sequence[str] = (),
        as_json: bool = False,
        verbose: bool = False,
    ) -> None:
        self._workdir, self._overrides = workdir, overrides
        self._as_json, self._verbose = as_json, verbose
        self._log_path: str | None = None
        self.out, self._err = _console_on_copy_of(1), _console_on_copy_of(2)
        self.display = ProgressDisplay(self._err)
        self.run_id = new_run_id()

    def __enter__(self) -> "Session":
        progress.LOGGER.propagate = False
        progress.LOGGER.addHandler(self.display)
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self.display.close()
        if isinstance(error, KeyboardInterrupt):
            self._fail("Stopped. Run the same command to go on.", FAILED)
        if isinstance(error, WganError):
            self._fail(str(error), BAD_INPUT if isinstance(error, InputError) else FAILED)
        if isinstance(error, Exception):
            if self._log_path or self._verbose:
                traceback.print_exception(error)
            summary = (str(error).strip().splitlines() or [""])[-1][:300]
            where = f"\nThe log has the details: {self._log_path}" if self._log_path else ""
            self._fail(f"{type(error).__name__}: {summary}{where}", FAILED)

    @property
    def workdir(self) -> Workdir:
        return Workdir.at(self._workdir)

    def config(self, data_or_config: str, defaults: Result | None = None) -> Config:
        return reading.load(data_or_config, self._overrides, defaults)

    def log_to_workdir(self) -> None:
        self.workdir.create()
        self._divert_logging(self.workdir / f"logs/{self.run_id}.log")

    @contextlib.contextmanager
    def scratch(self, config: Config) -> Iterator[Scratch]:
        """For a command that reads the data outside the graph."""
        find(config.data.path)
        self.log_to_workdir()
        shared = self.workdir.shared(config)
        scratch = Scratch(f"{shared}/scratch/{self.run_id}", f"{shared}/cache")
        with deletion.scratch(scratch.folder):
            yield scratch

    @contextlib.contextmanager
    def temporary_log(self) -> Iterator[None]:
        """For a command that writes nothing to the work folder. The log stays only on failure."""
        descriptor, path = tempfile.mkstemp(".log", "wgan-")
        os.close(descriptor)
        self._divert_logging(path)
        yield
        deletion.remove(deletion.by_name(path, r"wgan-\w+\.log"))

    def report(self, result: Result, view: Callable[[Console, Result], None]) -> None:
        """Prints the result, and exits with 3 if it is a blocking verdict."""
        self.display.close()
        if self._as_json:
            self._print_json(result)
        else:
            view(self.out, result)
        if result.get("verdict") == "blocked":
            sys.exit(BLOCKED)

    def _divert_logging(self, path: str) -> None:
        """Must come before a framework's import. It moves the descriptors, as C++ logs there."""
        require_stack()
        if self._verbose:
            logging.basicConfig(level=logging.INFO)
        else:
            self._log_path = path
            with open(path, "ab") as log:
                os.dup2(log.fileno(), 2)
        os.dup2(2, 1)
        self.display.wait("Loading TensorFlow")

    def _print_json(self, result: Result) -> None:
        print(json.dumps(finite_or_none(result), allow_nan=False), file=self.out.file, flush=True)

    def _fail(self, message: str, code: int) -> NoReturn:
        self._err.print(Text.assemble(("Error: ", "bold red"), message), soft_wrap=True)
        if self._as_json:
            self._print_json({"error": message})
        sys.exit(code)


def _console_on_copy_of(descriptor: int) -> Console:
    file = open(os.dup(descriptor), "w", encoding=sys.stdout.encoding, errors="replace")  # noqa: SIM115
    return Console(file=file, markup=False, highlight=False, emoji=False)  # users' text stays text
