"""Results as a person reads them in a terminal."""

import datetime
import io
import shlex
from collections import Counter
from typing import Any

from PIL import Image
from rich import box
from rich.color import Color
from rich.console import Console
from rich.filesize import decimal
from rich.style import Style
from rich.table import Table
from rich.text import Text

from components.io import storage
from components.io.text import figure
from components.results import DataSummary, Judgement, RunRecord
from components.results.utility import Utility
from pipeline.results import Cleaned, GateResult, Score
from trainer.common.progress import escape_controls

_STATUS_STYLES = {"passed": "green", "failed": "bold red", "not_run": "dim", "not_judged": "yellow"}
_TPU_PARTS = {
    "trace": "traced under TPUStrategy",
    "bridge": "through TensorFlow's TPU bridge",
    "kernels": "each op has a TPU kernel",
    "xla": "lowered to XLA",
    "libtpu": "compiled by libtpu",
}
_MOST_SKIPPED_SHOWN, _MOST_CLASSES_SHOWN, _MOST_IN_MATRIX = 10, 20, 10


def plain_table(*columns: str) -> Table:
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def verdict(console: Console, result: Judgement) -> None:
    table = plain_table("check", "status", "value", "limit", "what it saw")
    for column in table.columns[:-1]:
        column.no_wrap = True
    for check in result.checks:
        status = Text(check.status.replace("_", " "), _STATUS_STYLES[check.status])
        table.add_row(check.name, status, *check.figures, check.message)
    console.print(table)
    if result.classes:
        _classes(console, result)
    print_warnings(console, result.warnings)
    colour = "red" if not result.blessed else "yellow" if result.is_doubtful else "green"
    console.print(result.headline, style=f"bold {colour}")
    for sentence in result.findings:
        console.print(sentence)


def _classes(console: Console, result: Judgement) -> None:
    table = plain_table("class", "status", "grade", "images", "why")
    for row in result.gravest_classes[:_MOST_CLASSES_SHOWN]:
        status = Text(row.status.replace("_", " "), _STATUS_STYLES[row.status])
        why = "" if row.status == "passed" else row.message
        table.add_row(row.name[:80], status, row.grade or "–", f"{row.images:,}", why)
    console.print(table)
    if len(result.classes) > _MOST_CLASSES_SHOWN:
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


def run(console: Console, result: RunRecord) -> None:
    if result.sample_grid and console.color_system in ("256", "truecolor"):
        _picture(console, result.sample_grid, result.data.shape)
    verdict(console, result)
    model = ("Model", result.model) if result.model else ("Candidate", result.candidate)
    for title, path in (model, ("Samples", result.sample_grid), ("Report", result.report)):
        if path:
            console.print(f"{title:<11}{path}", soft_wrap=True)
    if result.staged:
        console.print(f"Next: wgan promote {result.staged}, or wgan reject", style="bold")


def gate(console: Console, result: GateResult) -> None:
    verdict(console, result)
    console.print(f"Report    {result.report}", soft_wrap=True)
    console.print(f"To share  {result.shareable_report}", soft_wrap=True)


def score(console: Console, result: Score) -> None:
    console.print(result.metrics.distance_text, style="bold")
    table = plain_table("metric", "value")
    for row in result.metrics.other_figures.items():
        table.add_row(*row)
    console.print(table)
    print_warnings(console, result.warnings)


def utility(console: Console, result: Utility) -> None:
    arms = plain_table("trained on", "balanced accuracy (95% interval)")
    for title, accuracy in result.titled_arms.items():
        arms.add_row(title, accuracy.text)
    console.print(arms)
    console.print(result.baselines)
    classes = plain_table("class", "images", "without", "with samples", "gain, in points")
    rarest = sorted(result.by_class.items(), key=lambda one: one[1].training)
    for name, one in rarest[:_MOST_CLASSES_SHOWN]:
        shown = (result.compared_with, "with_samples")
        shares = (f"{one.arms[arm].value:.0%}" if one.arms else "–" for arm in shown)
        gain = one.gain.points if one.gain else "no test images"
        classes.add_row(name[:80], f"{one.training:,}", *shares, gain)
    console.print(classes)
    print_warnings(console, result.warnings)
    colour = {"helps": "green", "no_difference": "yellow", "hurts": "red"}[result.verdict]
    console.print(result.headline, style=f"bold {colour}")
    console.print(result.advice)
    console.print(f"Report  {result.report}", soft_wrap=True)


def data(console: Console, summary: DataSummary) -> None:
    skipped = summary.skipped
    console.print(f"{summary.used:,} images used, {len(skipped):,} files skipped.", style="bold")
    for file in skipped[:_MOST_SKIPPED_SHOWN]:
        console.print(f"  {file.path}: {file.reason}".replace("\n", "\\n"), soft_wrap=True)
    if len(skipped) > _MOST_SKIPPED_SHOWN:
        console.print(f"In all: {summary.skip_reasons}. --json lists every file.")
    print_warnings(console, summary.warnings)


def print_warnings(console: Console, warnings: list[str]) -> None:
    """Those that were shown while the command worked are only counted."""
    new = [one for one in warnings if escape_controls(one) not in getattr(console, "warned", ())]
    for warning in new:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)
    if shown := len(warnings) - len(new):
        console.print(f"Warnings above: {shown:,}.", style="yellow")


def _picture(console: Console, path: str, shape: tuple[int, ...]) -> None:
    """The grid's top left corner, at two pixels a character."""
    grid = Image.open(io.BytesIO(storage.read(path))).convert("RGB")
    scale = min(1.0, 33 / (shape[1] + 1))
    across = min(8, max(1, int(console.width / scale) // (shape[1] + 1)))
    corner = grid.crop((0, 0, across * (shape[1] + 1) - 1, 2 * (shape[0] + 1) - 1))
    corner = corner.resize((round(corner.width * scale), round(corner.height * scale)))
    pixels: Any = corner.load()
    console.print()
    for y in range(0, corner.height - 1, 2):
        line = Text(no_wrap=True)
        for x in range(corner.width):
            top, bottom = Color.from_rgb(*pixels[x, y]), Color.from_rgb(*pixels[x, y + 1])
            line.append("▀", Style(color=top, bgcolor=bottom))
        console.print(line)


def tpu_check(console: Console, result: dict[str, Any]) -> None:
    console.print(f"The step: {result['step']}.")
    parts = plain_table("part", "status")
    for name, status in result["parts"].items():
        parts.add_row(_TPU_PARTS[name], Text(status.replace("_", " "), _STATUS_STYLES[status]))
    console.print(parts)
    if result["parts"]["kernels"] == "passed":
        console.print("It passes all that tensorflow-tpu can check.", style="bold green")
        console.print("To compile it and see whether it fits, run this under plain tensorflow.")
        return
    if not result["compiles"]:
        outcome = (
            "It is not known whether it compiles"
            if result["compiles"] is None
            else "It does not compile"
        )
        console.print(f"{outcome} for {result['topology']}:", style="bold red")
        console.print(result["problem"], soft_wrap=True)
        return
    table = plain_table("per chip", "")
    memory = (
        f"{result['memory_bytes'] / 2**20:,.0f} MiB of {result['chip_memory_bytes'] / 2**30:g} GiB"
    )
    table.add_row("memory", memory)
    table.add_row("arithmetic per step", f"{result['flops_per_step'] / 1e9:,.1f} GFLOP")
    table.add_row("memory traffic per step", f"{result['bytes_per_step'] / 1e6:,.0f} MB")
    table.add_row("cross-replica sums per step", str(result["all_reduces"]))
    console.print(table)
    if result["fits"]:
        console.print(f"It compiles for {result['topology']}, and fits.", style="bold green")
    else:
        console.print("It compiles, but does not fit. Lower train.batch_size.", style="bold red")


def tune(console: Console, result: dict[str, Any]) -> None:
    table = plain_table("setting", "best")
    for name, value in result["settings"].items():
        table.add_row(f"train.{name}", f"{value:g}")
    console.print(table)
    best, before = (figure(result[key]) for key in ("frechet", "frechet_before"))
    console.print(
        f"The best of {len(result['trials'])} trials scored {best}, and the settings given "
        f"{before} ({result['extractor']}, {result['samples']:,} samples)."
    )
    console.print(f"Next: wgan run {shlex.quote(result['config'])}", style="bold", soft_wrap=True)


def study(console: Console, result: dict[str, Any]) -> None:
    console.print(f"The figures and tables are in {result['report']}", soft_wrap=True)


def compiled(console: Console, result: dict[str, Any]) -> None:
    device = result["device"].upper()
    console.print(f"Wrote {result['package']}, with the trainer on a {device}.", soft_wrap=True)


def kubeflow_run(console: Console, result: dict[str, Any]) -> None:
    if "verdict" in result:
        verdict(console, RunRecord(**result))
    console.print(f"The run is at {result['url']}", soft_wrap=True)


def schedules(console: Console, result: dict[str, Any]) -> None:
    if not result["schedules"]:
        console.print(f"{result['name']} has no schedule.")
    for one in result["schedules"]:
        state = "enabled" if one["enabled"] else "paused"
        when = one["cron"] or "a schedule that was made elsewhere"
        console.print(f"{result['name']}: {when} is {state}.", style="bold")
        if not one["enabled"]:
            console.print("  If it misses a run meanwhile, enabling it starts one at once.")
        for time in one["next"]:
            console.print(f"  {datetime.datetime.fromisoformat(time):%a %Y-%m-%d %H:%M} UTC")


def clean(console: Console, result: Cleaned) -> None:

    sizes: Counter[str] = Counter()
    for one in result.removed:
        sizes[one.kind] += one.bytes
    for kind, size in sizes.most_common():
        console.print(f"{decimal(size):>10}  {kind}")
    verb = "Would free" if result.dry_run else "Freed"
    outcome = f"{verb} {decimal(result.bytes)}" if sizes else "Nothing to free"
    console.print(f"{outcome} in {result.workdir}.", soft_wrap=True)
