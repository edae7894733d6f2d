"""`wgan rollback`: serves an earlier model again."""

import click
from rich.console import Console

from components.registry import decisions
from components.registry.folder import ServingFolder
from components.registry.results import Rollback
from pipeline import webhook
from pipeline.config import reading
from pipeline.frontend.arguments import (
    WORKDIR,
    ConfigSource,
    Count,
    Path,
    String,
    checked_arguments,
)
from pipeline.frontend.session import Session, given_config, on_serving_folder
from pipeline.model_choice import find_serving_folder, served_model


@click.command()
@click.argument("version", type=int, required=False)
@on_serving_folder
def command(session: Session, serving: ServingFolder, version: int | None) -> None:
    """Serve an earlier model again: VERSION, or the one before the served one."""
    session.report(_rollback(serving, version, given_config()), _show)


@checked_arguments
def rollback(
    version: Count | None = None,
    *,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
) -> Rollback:
    """Serves an earlier model again: `version`, or the one before the served one."""
    return _rollback(find_serving_folder(workdir, config, name), version, config)


def _rollback(
    serving: ServingFolder, version: int | None, config: reading.Source | None
) -> Rollback:
    served_model(serving)
    decision = decisions.roll_back(serving, version)
    webhook.tell_of_decision("rolled_back", serving.name, decision, config)
    return decision


def _show(console: Console, result: Rollback) -> None:
    console.print(result.headline, style="bold")
    if withdrawn := ", ".join(map(str, result.withdrawn_versions)):
        console.print(
            f"Withdrawn: version {withdrawn}. Only `wgan rollback VERSION` brings it back."
        )
    console.print("Runs now stage their models, until `wgan promote` serves one.")
