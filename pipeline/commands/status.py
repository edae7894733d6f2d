"""`wgan status`: what is served, staged or kept, and how each run ended."""

import os
import pathlib
from datetime import timedelta
from urllib.parse import quote

import click
from rich.console import Console
from rich.text import Text

from components.io import storage
from components.io.text import figure, hours_since, minute
from components.registry.folder import ServingFolder
from components.registry.results import StagedModel, Status
from components.registry.status import describe_folder, last_with_verdict
from pipeline import preflight
from pipeline.frontend.arguments import (
    WORKDIR,
    ConfigSource,
    Count,
    Path,
    String,
    checked_arguments,
)
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, on_serving_folder
from pipeline.frontend.terminal import plain_table, print_warnings
from pipeline.model_choice import HOW_TO_SERVE, find_serving_folder
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError, WganError


@click.command()
@click.option(
    "--runs", type=click.IntRange(1), default=20, show_default=True, help="How many runs to list."
)
@click.option("--out", metavar="FILE.html", help="Also write the page of all kept runs.")
@click.option(
    "--max-age",
    type=click.FloatRange(0, min_open=True),
    metavar="HOURS",
    help="Exit with 1 if no run has reached a verdict in this time.",
)
@on_serving_folder
def command(
    session: Session, serving: ServingFolder, runs: int, out: str | None, max_age: float | None
) -> None:
    """Show what is served, what is staged or kept, and how each run ended."""
    if out:
        _write_page(session, serving, out)
    if max_age:
        _require_recent_verdict(serving, max_age)
    session.report(Status(**describe_folder(serving, runs)), _show)


@checked_arguments
def status(
    *,
    runs: Count = 20,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
) -> Status:
    """Returns what is served, staged or kept, and the verdicts of the last `runs` runs."""
    return Status(**describe_folder(find_serving_folder(workdir, config, name), runs))


def _require_recent_verdict(serving: ServingFolder, hours: float) -> None:
    last = last_with_verdict(serving)
    if not (last and last.time and hours_since(last.time) <= hours):
        since = f"The last was at {minute(last.time)} UTC." if last else "None is on record."
        raise WganError(
            f"No run has reached a verdict in {serving.path} for {hours:g} hours. {since} Check "
            "the schedule, and see `wgan status` for runs that failed."
        )


def _write_page(job: Job, serving: ServingFolder, out: str) -> None:
    if not out.lower().endswith(".html") or os.path.isdir(out):
        raise InputError(f"--out {out}: name an .html file.")
    preflight.require_writable(os.path.dirname(out), "--out")
    overlap.check_file(out, job.workdir, serving.path, [])
    if storage.is_file(out) and b"<title>Runs of " not in storage.read(out):
        raise InputError(
            f"--out {out} is not a page of runs, and would be lost. Name another file."
        )
    with job.temporary_log():
        from components.report import runs

        storage.write(out, runs.render(serving, _address))
    progress.finish("Page", out)


def _address(path: str) -> str:
    if storage.is_remote(path):  # Google's is the one store with a usual address for a browser
        return quote(path.replace("gs://", "https://storage.cloud.google.com/"), safe="/:")
    return pathlib.Path(path).absolute().as_uri()


def _show(console: Console, result: Status) -> None:
    if result.served_version:
        console.print(f"Version {result.served_version} is served.", style="bold")
        console.print(result.model, soft_wrap=True)
        (metrics,) = (one.metrics for one in result.versions if one.model == result.model)
        if metrics.frechet is not None:
            console.print(metrics.distance_text)
        table = plain_table("version", "pushed (UTC)", "distance", "from run", "")
        table.columns[1].no_wrap = table.columns[3].no_wrap = True
        for one in reversed(result.versions):
            pushed, distance = minute(one.pushed_at), figure(one.metrics.frechet)
            table.add_row(str(one.version), pushed, distance, one.run_id, one.notes)
        console.print(table)
    else:
        hint = "" if result.runs or result.staged else f" {HOW_TO_SERVE}"
        console.print(f"No model is served in {result.serving}.{hint}", soft_wrap=True)
    if result.policy.approval or result.policy.follows_rollback:
        why = "" if result.policy.approval else "Since the rollback, "
        console.print(f"{why}blessed models wait for `wgan promote`.".capitalize())
    for staged in reversed(result.staged):
        _show_staged(console, staged)
    if result.runs:
        table = plain_table("run", "took", "distance", "grade", "warnings", "outcome")
        table.columns[0].no_wrap = True
        for run in reversed(result.runs):
            took = "–" if run.seconds is None else str(timedelta(seconds=run.seconds))
            figures = figure(run.metrics.frechet), run.grade or "–", str(run.warning_count)
            style = {"failed": "red", "blocked": "red", "pushed": "green"}.get(run.kind, "")
            table.add_row(run.run_id, took, *figures, Text(run.outcome, style))
        console.print(table)
    for run in [run for run in result.runs if run.error][:-4:-1]:
        console.print(f"Run {run.run_id} failed. {run.error}", soft_wrap=True)
    print_warnings(console, result.warnings)


def _show_staged(console: Console, one: StagedModel) -> None:
    figures = f"Distance {figure(one.metrics.frechet)}"
    if one.metrics.baseline is not None:
        figures += f"; version {one.baseline_version} scored {figure(one.metrics.baseline)}"
    console.print(f"Run {one.run_id} is staged. {figures}.", style="bold", soft_wrap=True)
    for title, path in (("Model", one.model), ("Report", one.report)):
        if path:
            console.print(f"  {title:<8}{path}", soft_wrap=True)
    if one.obstacle:
        console.print(f"  It cannot be promoted. {one.obstacle}", style="yellow", soft_wrap=True)
    else:
        console.print("  `wgan promote` serves it, and `wgan reject` drops it.")
