"""The results of the commands on the serving folder, as a person reads them."""

from typing import Any

from rich.console import Console
from rich.text import Text

from components.report import wording
from pipeline.cli.views import plain_table
from pipeline.local import served
from pipeline.results import Rollback, Samples, Status


def sample(console: Console, result: Samples) -> None:
    console.print(
        f"Wrote {result.images:,} images from {result.model} to {result.out}", soft_wrap=True
    )


def status(console: Console, result: Status) -> None:
    if result.served_version:
        console.print(f"Version {result.served_version} is served.", style="bold")
        console.print(result.model, soft_wrap=True)
        (metrics,) = (one.metrics for one in result.versions if one.model == result.model)
        if metrics.frechet is not None:
            console.print(wording.distance(metrics))
        table = plain_table("version", "pushed (UTC)", "distance", "from run", "")
        for one in reversed(result.versions):
            pushed, distance = wording.minute(one.pushed_at), wording.figure(one.metrics.frechet)
            table.add_row(str(one.version), pushed, distance, one.run_id, one.notes)
        console.print(table)
    else:
        hint = "" if result.runs else f" {served.HOW_TO_SERVE}"
        console.print(f"No model is served in {result.serving}.{hint}", soft_wrap=True)
    if result.runs:
        table = plain_table("run", "on", "data", "distance", "against", "outcome")
        table.columns[0].no_wrap = True
        for run in reversed(result.runs):
            lineage = run.run_id, run.runner, run.data_fingerprint[:6]
            figures = wording.figure(run.metrics.frechet), str(run.baseline_version or "–")
            style = "red" if run.blocked_by else "green" if run.pushed_version else ""
            table.add_row(*lineage, *figures, Text(run.outcome, style))
        console.print(table)
    for warning in result.warnings:
        console.print(f"Warning: {warning}", style="yellow", soft_wrap=True)


def rollback(console: Console, result: Rollback) -> None:
    console.print(
        f"The model of version {result.restored_version} is served again, "
        f"as version {result.version}.",
        style="bold",
    )
    if withdrawn := ", ".join(map(str, result.withdrawn_versions)):
        console.print(
            f"Withdrawn: version {withdrawn}. Only `wgan rollback VERSION` brings it back."
        )


def serve(console: Console, result: dict[str, Any]) -> None:
    url, name = result["url"], result["name"]
    console.print(f"Serving version {result['version']} of {name}. Ctrl-C stops.", style="bold")
    console.print(f"Samples  {url}/", soft_wrap=True)
    console.print(f"Predict  {url}/v1/models/{name}:predict", soft_wrap=True)
