"""The results of the commands on the serving folder, as a person reads them."""

from datetime import timedelta
from typing import Any

from rich.console import Console
from rich.text import Text

from components.io.text import figure, minute
from components.registry.results import Promotion, Rejection, Rollback, StagedModel, Status
from pipeline.cli.views import plain_table, print_warnings
from pipeline.commands.serving import HOW_TO_SERVE
from pipeline.results import Export, Samples


def sample(console: Console, result: Samples) -> None:
    console.print(
        f"Wrote {result.images:,} images from {result.model} to {result.out}", soft_wrap=True
    )
    print_warnings(console, result.warnings)


def export(console: Console, result: Export) -> None:
    console.print(
        f"Wrote {result.out} and {result.description} from {result.model}", soft_wrap=True
    )
    console.print(result.headline, soft_wrap=True)
    print_warnings(console, result.warnings)


def decision(console: Console, result: Promotion | Rejection) -> None:
    console.print(result.headline, style="bold", soft_wrap=True)


def status(console: Console, result: Status) -> None:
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
        _staged(console, staged)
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


def _staged(console: Console, one: StagedModel) -> None:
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


def rollback(console: Console, result: Rollback) -> None:
    console.print(result.headline, style="bold")
    if withdrawn := ", ".join(map(str, result.withdrawn_versions)):
        console.print(
            f"Withdrawn: version {withdrawn}. Only `wgan rollback VERSION` brings it back."
        )
    console.print("Runs now stage their models, until `wgan promote` serves one.")


def serve(console: Console, result: dict[str, Any]) -> None:
    url, name = result["url"], result["name"]
    serving = f"Serving version {result['version']}" if result["version"] else "No version yet"
    console.print(f"{serving} of {name}. Ctrl-C stops.", style="bold")
    lines = {
        "Samples": result["version"] and f"{url}/",
        "Staged": result["staged"] and f"{url}/staged",
        "Predict": f"{url}/v1/models/{name}:predict",
        "gRPC": result["grpc"],
    }
    for title, address in lines.items():
        if address:
            console.print(f"{title:<9}{address}", soft_wrap=True)
