"""Runs a command in a child process, and brings back its progress and its result.

TensorFlow fixes its devices and its Keras once in a process, and logs from C++, and training
seeds the global generators and catches signals. None of that may depend on the caller, or reach it.
"""

import contextlib
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

from pipeline.config import Config, reading
from pipeline.frontend import arrays
from pipeline.frontend.job import Job
from pipeline.frontend.terminal import ProgressDisplay, Terminal
from trainer.common.errors import InputError, WganError
from trainer.common.progress import escape_controls

T = TypeVar("T")

# Not multiprocessing, whose children run the caller's script again.
_START = "import sys; sys.path[:] = sys.argv[1:]; from pipeline.frontend import child; child.main()"


class Child:
    """Runs one call of the Python API in a child process.

    As a context manager, it removes its copies of the caller's arrays.
    """

    def __init__(self, workdir: str | os.PathLike[str], quiet: bool) -> None:
        self._workdir, self._quiet, self._arrays = workdir, quiet, arrays.Parcel()

    def __enter__(self) -> "Child":
        return self

    def __exit__(self, *_: object) -> None:
        self._arrays.discard()

    def path(self, name: str, images: Any) -> Any:
        """Returns the path at which the child finds the argument `name`, or None for None."""
        return images if isinstance(images, str | None) else self._arrays.add(name, images)

    def config(
        self, name: str, data: Any, settings: Any, load: Callable[..., Config] = reading.load
    ) -> Config:
        """Reads the config that the argument `name` is, or makes one for those images."""
        return load(data if isinstance(data, dict) else self.path(name, data), settings or {})

    def call(self, work: Callable[..., T], *arguments: Any) -> T:
        """Runs `work(job, *arguments)` in a child process, and returns its result."""
        # A notebook asks for colours, but cannot redraw a bar.
        console = Terminal(
            sys.stderr, force_terminal=sys.stderr.isatty(), force_jupyter=False, quiet=self._quiet
        )
        with self._arrays.descriptors() as inherited:
            order = pickle.dumps((work, arguments, os.fspath(self._workdir), inherited))
            child = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=list(inherited.values()),
                env=os.environ | {"TF_USE_LEGACY_KERAS": "1"},
                start_new_session=True,  # or Ctrl-C would reach it twice
            )
        with contextlib.closing(ProgressDisplay(console)) as display, child:
            assert child.stdin and child.stdout
            try:
                child.stdin.write(order)
                child.stdin.flush()
                outcome = _follow(child.stdout, display)
            except KeyboardInterrupt:
                child.communicate()  # closes its input, and waits while training saves its state
                raise
            except (EOFError, BrokenPipeError, pickle.UnpicklingError):
                outcome = WganError(_how_it_died(child.wait()))
            child.wait()
        if isinstance(outcome, WganError):
            raise type(outcome)(escape_controls(str(outcome)))
        return cast(T, outcome)


def _follow(news: IO[bytes], display: logging.Handler) -> object:
    while isinstance(message := pickle.load(news), logging.LogRecord):
        display.handle(message)
    return message


def _how_it_died(code: int) -> str:
    how = f"ended with code {code}" if code >= 0 else f"was ended by {signal.Signals(-code).name}"
    cause = ", as when memory runs out" * (code == -signal.SIGKILL)
    return f"The process that did the work {how}{cause}. Its log is in the work folder's logs/."


class _Reporter(logging.Handler):
    """Sends messages to the caller, over what was standard output when it was made."""

    def __init__(self) -> None:
        super().__init__()
        self._pipe = open(os.dup(1), "wb")  # noqa: SIM115
        os.dup2(2, 1)

    def emit(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the caller has died
            self._pipe.write(pickle.dumps(message))
            self._pipe.flush()


def main() -> None:
    """Runs, in the child process, the command on standard input, and sends back its outcome."""
    reporter = _Reporter()
    command, arguments, workdir, inherited = pickle.load(sys.stdin.buffer)
    job = Job(workdir, reporter)
    try:
        threading.Thread(target=_stop_when_input_ends, daemon=True).start()
        arrays.unpack(inherited)
        outcome = command(job, *arguments)
    except (Exception, KeyboardInterrupt) as error:
        failure = job.explain(error)
        # A subclass may live in a module that would load TensorFlow in the caller.
        outcome = (InputError if isinstance(failure, InputError) else WganError)(str(failure))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # only tidying up is left
    reporter.emit(outcome)


def _stop_when_input_ends() -> None:
    """It ends when the caller is interrupted, or dies."""
    os.read(0, 1)
    signal.pthread_kill(int(threading.main_thread().ident or 0), signal.SIGTERM)
