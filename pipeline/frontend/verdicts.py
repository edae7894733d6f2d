"""The gate's verdict, as a person reads it in a terminal."""

from rich.console import Console
from rich.text import Text

from components.results import Judgement
from pipeline.frontend.terminal import (
    MOST_CLASSES_SHOWN,
    STATUS_STYLES,
    plain_table,
    print_warnings,
)

_MOST_IN_MATRIX = 10  # classes


def show_verdict(console: Console, result: Judgement) -> None:
    """Prints the gate's checks, the classes' results, the warnings and the verdict."""
    table = plain_table("check", "status", "value", "limit", "what it saw")
    for column in table.columns[:-1]:
        column.no_wrap = True
    for check in result.checks:
        status = Text(check.status.replace("_", " "), STATUS_STYLES[check.status])
        table.add_row(check.name, status, *check.figures, check.message)
    console.print(table)
    if result.classes:
        _show_classes(console, result)
    print_warnings(console, result.warnings)
    colour = "red" if not result.blessed else "yellow" if result.is_doubtful else "green"
    console.print(result.headline, style=f"bold {colour}")
    for sentence in result.findings:
        console.print(sentence)


def _show_classes(console: Console, result: Judgement) -> None:
    table = plain_table("class", "status", "grade", "images", "why")
    for row in result.gravest_classes[:MOST_CLASSES_SHOWN]:
        status = Text(row.status.replace("_", " "), STATUS_STYLES[row.status])
        why = "" if row.status == "passed" else row.message
        table.add_row(row.name[:80], status, row.grade or "–", f"{row.images:,}", why)
    console.print(table)
    if len(result.classes) > MOST_CLASSES_SHOWN:
        console.print(f"--json lists all {len(result.classes):,} classes.")
    matrices = result.metrics.confusion
    if matrices and len(matrices["classes"]) <= _MOST_IN_MATRIX:
        console.print("What each class is taken for, in percent of real images / of samples:")
        table = plain_table("", *(str(number + 1) for number in range(len(matrices["classes"]))))
        for number, name in enumerate(matrices["classes"]):
            pairs = zip(matrices["real"][number], matrices["samples"][number], strict=True)
            cells = (f"{100 * real:.0f}/{100 * own:.0f}" for real, own in pairs)
            table.add_row(f"{number + 1} {name[:12]}", *cells)
        console.print(table)
