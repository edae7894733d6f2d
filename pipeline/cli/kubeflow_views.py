"""The results of the Kubeflow commands, as a person reads them."""

import datetime
from typing import Any

from rich.console import Console

from components.results import RunRecord
from pipeline.cli import views


def compiled(console: Console, result: dict[str, Any]) -> None:
    device = result["device"].upper()
    console.print(f"Wrote {result['package']}, with the trainer on a {device}.", soft_wrap=True)


def run(console: Console, result: dict[str, Any]) -> None:
    if "verdict" in result:
        views.verdict(console, RunRecord(**result))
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
