"""One command's hold on the terminal, and the options that all commands share."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click
from rich.console import Console
from rich.text import Text

from components.results import Result
from pipeline.config import Config, reading
from pipeline.frontend.job import Job
from pipeline.frontend.terminal import ProgressDisplay, Terminal
from pipeline.model_choice import find_serving_folder
from trainer.common.errors import InputError
from trainer.record import finite_or_none

FAILED, BAD_INPUT, BLOCKED = 1, 2, 3

Reported = TypeVar("Reported", bound=Result | dict[str, Any])


class Session(Job):
    """Runs one command in a terminal, and prints its progress and its result.

    As a context manager, it turns an error into a message and an exit code.
    """

    def __init__(
        self,
        workdir: str = ".",
        overrides: Sequence[str] = (),
        as_json: bool = False,
        verbose: bool = False,
    ) -> None:
        self.overrides, self._as_json = overrides, as_json
        self.out, self._err = _console_on_copy_of(1), _console_on_copy_of(2)
        if os.path.sameopenfile(1, 2):
            self.out.warned = self._err.warned
        self._display = ProgressDisplay(self._err)
        super().__init__(workdir, self._display, verbose)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        self._display.close()
        if not isinstance(error, Exception | KeyboardInterrupt):
            return
        failure = self.explain(error)
        with contextlib.suppress(OSError):  # either stream may be a file on a full disk
            self._err.print(Text.assemble(("Error: ", "bold red"), str(failure)), soft_wrap=True)
        with contextlib.suppress(OSError):
            if self._as_json:
                self._print_json({"error": str(failure)})
        sys.exit(BAD_INPUT if isinstance(failure, InputError) else FAILED)

    def config(self, data_or_config: str, defaults: dict[str, Any] | None = None) -> Config:
        return reading.load(data_or_config, self.overrides, defaults)

    def report(self, result: Reported, view: Callable[[Console, Reported], None]) -> None:
        """Prints the result, and exits with 3 if it is a blocking verdict."""
        self._display.close()
        fields = result.to_dict() if isinstance(result, Result) else finite_or_none(result)
        if self._as_json:
            self._print_json(fields)
        else:
            view(self.out, result)
        if fields.get("verdict") == "blocked":
            sys.exit(BLOCKED)

    def _print_json(self, fields: dict[str, Any]) -> None:
        print(json.dumps(fields, allow_nan=False), file=self.out.file, flush=True)


def _console_on_copy_of(descriptor: int) -> Terminal:
    file = open(os.dup(descriptor), "w", encoding=sys.stdout.encoding, errors="replace")  # noqa: SIM115
    return Terminal(file)


Command = Callable[..., None]

_SETTINGS = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="SECTION.KEY=VALUE",
    help="Change a setting. May be repeated.",
)
_SHARED = (
    click.option("--verbose", is_flag=True, help="Show the frameworks' own logging."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object."),
    click.option(
        "--workdir",
        default="wgan-work",
        show_default=True,
        metavar="DIR",
        help="Where models, checkpoints, caches and logs are kept.",
    ),
)

BY = click.option("--by", metavar="NAME", help="Who decides.  [default: USER@HOST]")
VERSION = click.option(
    "--version", type=click.IntRange(1), metavar="N", help="A kept version, not the served one."
)
MODEL = click.option(
    "--model", metavar="PATH", help="A staged model or a run's candidate, even a blocked one."
)
amount = functools.partial(
    click.option, type=click.FloatRange(0, 1e6, min_open=True), metavar="N", show_default=True
)


def in_session(command: Command) -> Command:
    """Adds the shared options, and passes a Session made from them as the first argument."""

    @functools.wraps(command)
    def run(
        workdir: str, as_json: bool, verbose: bool, overrides: tuple[str, ...] = (), **own: Any
    ) -> None:

        with Session(workdir, overrides, as_json, verbose) as session:
            command(session, **own)

    return functools.reduce(lambda decorated, option: option(decorated), _SHARED, run)


def in_session_with_settings(command: Command) -> Command:
    """Decorates a command as `in_session` does, and adds the `--set` option."""
    return _SETTINGS(in_session(command))


def on_serving_folder(command: Command) -> Command:
    """Adds `--name` and `--config` to `in_session`, and passes their ServingFolder second."""

    @click.option("--name", help="Which model, if the work folder holds several.")
    @click.option("--config", metavar="FILE", help="Find the serving folder through this config.")
    @in_session
    @functools.wraps(command)
    def run(session: Session, name: str | None, config: str | None, **own: Any) -> None:

        serving = find_serving_folder(session.workdir.path, config, name, own.get("model"))
        command(session, serving, **own)

    return run


def given_config() -> str | None:
    """Returns the `--config` of the running command, which must be `on_serving_folder`."""
    config: str | None = click.get_current_context().params["config"]
    return config
