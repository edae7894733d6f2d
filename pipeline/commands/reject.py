"""`wgan reject`: drops a staged model for good."""

import click
from rich.console import Console

from components.registry import decisions
from components.registry.folder import ServingFolder
from components.registry.results import Rejection
from pipeline import webhook
from pipeline.config import reading
from pipeline.frontend.arguments import WORKDIR, ConfigSource, Path, String, checked_arguments
from pipeline.frontend.session import BY, Session, given_config, on_serving_folder
from pipeline.model_choice import find_serving_folder


@click.command()
@click.argument("run", required=False)
@click.option("--reason", help="The reason, which `wgan status` and later runs will show.")
@BY
@on_serving_folder
def command(
    session: Session,
    serving: ServingFolder,
    run: str | None,
    reason: str | None,
    by: str | None,
) -> None:
    """Drop the model that RUN staged, or the only staged one, for good."""
    session.report(_reject(serving, run, reason, by, given_config()), _show)


@checked_arguments
def reject(
    run: String | None = None,
    *,
    reason: String | None = None,
    by: String | None = None,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
) -> Rejection:
    """Drops the model that `run` staged, or the only staged one. No run brings it back."""
    return _reject(find_serving_folder(workdir, config, name), run, reason, by, config)


def _reject(
    serving: ServingFolder,
    run: str | None,
    reason: str | None,
    by: str | None,
    config: reading.Source | None,
) -> Rejection:
    decision = decisions.reject(serving, run, reason, by)
    webhook.tell_of_decision("rejected", serving.name, decision, config)
    return decision


def _show(console: Console, result: Rejection) -> None:
    console.print(result.headline, style="bold", soft_wrap=True)
