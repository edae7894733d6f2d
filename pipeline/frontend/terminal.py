"""The terminal, on which users' text stays text, and the lines and bars of a command's progress."""

import contextlib
import logging
import time
from collections.abc import Iterable
from typing import IO, Any

from rich import box
from rich.console import Console, ConsoleOptions, RenderableType
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from trainer.common.progress import escape_controls

STATUS_STYLES = {"passed": "green", "failed": "bold red", "not_run": "dim", "not_judged": "yellow"}
MOST_CLASSES_SHOWN = 20
_SECONDS_BETWEEN_LINES = 30  # where bars cannot be drawn, as in a log file


class Terminal(Console):
    """Prints text literally, with no markup and with control codes escaped."""

    def __init__(self, file: IO[str], **options: Any) -> None:
        super().__init__(file=file, markup=False, highlight=False, emoji=False, **options)
        self.warned: set[str] = set()  # what its reader has seen already

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        """Escapes control codes in each line, cell and progress bar, and then renders it."""
        if isinstance(renderable, str):
            renderable = escape_controls(renderable)
        elif isinstance(renderable, Text):
            renderable = renderable.copy()
            renderable.plain = escape_controls(renderable.plain)
        return super().render(renderable, options)


class ProgressDisplay(logging.Handler):
    """Shows progress log records as bars, lines for finished stages, and warnings."""

    def __init__(self, console: Terminal) -> None:
        super().__init__()
        self._console = console
        self._bars = Progress(
            TextColumn("  {task.description}", markup=False),
            BarColumn(bar_width=24),
            TaskProgressColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[detail]}", style="dim", markup=False),
            console=console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            refresh_per_second=2,
            disable=not console.is_terminal,
        )
        self._expected: list[str] = []
        self._is_closed = False
        self._stage_started = self._last_line = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(OSError):  # a log file on a full disk must not end the work
            self._draw(record)

    def _draw(self, record: logging.LogRecord) -> None:
        if expected := getattr(record, "expected", None):
            self._expected = list(expected)
        elif bar := getattr(record, "bar", None):
            self._show(*bar)
        elif stage := getattr(record, "stage", None):
            while stage[0] in self._expected and (cached := self._expected.pop(0)) != stage[0]:
                self._print(
                    Text.assemble((f"{cached:<15}", "bold"), "unchanged since the last run")
                )
            now = time.monotonic()
            took = f"  ({now - self._stage_started:.0f} s)"
            self._print(Text.assemble((f"{stage[0]:<15}", "bold"), stage[1], (took, "dim")))
            self._stage_started = now
            if not self._is_closed:
                self._show("Working", 0, None, "")
        else:
            if record.levelno < logging.WARNING:
                self._print(Text(record.getMessage(), "dim"))
            elif record.getMessage() not in self._console.warned:
                self._console.warned.add(record.getMessage())
                self._print(Text(f"Warning: {record.getMessage()}", "yellow"))

    def close(self) -> None:
        self._is_closed = True
        if self._bars.live.is_started:
            self._bars.stop()
        super().close()

    def _print(self, line: Text) -> None:
        self._console.print(line, soft_wrap=True)
        self._last_line = time.monotonic()

    def _show(self, name: str, done: float, total: float | None, detail: str) -> None:
        self._bars.start()
        if [task.description for task in self._bars.tasks] != [name]:
            for task_id in self._bars.task_ids:
                self._bars.remove_task(task_id)
            self._bars.add_task(name, total=total, completed=done, detail=detail)  # type: ignore[arg-type]
        (task,) = self._bars.tasks
        self._bars.update(task.id, completed=done, detail=detail)
        is_due = time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES
        if self._bars.disable and total and is_due:
            left = f", {task.time_remaining:.0f} s left" if task.time_remaining else ""
            self._print(Text(f"  {name}: {task.percentage:.0f}%{left}  {detail}".rstrip()))


def plain_table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def print_warnings(console: Console, warnings: list[str]) -> None:
    """Prints the warnings, but only counts those that were shown while the command worked."""
    new = [one for one in warnings if escape_controls(one) not in getattr(console, "warned", ())]
    for warning in new:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    if shown := len(warnings) - len(new):
        console.print(f"Warnings above: {shown:,}.", style="yellow")
