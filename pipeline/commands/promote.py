"""`wgan promote`: serves a staged model."""

import click
from rich.console import Console

from components.registry import decisions
from components.registry.folder import ServingFolder
from components.registry.results import Promotion
from pipeline import webhook
from pipeline.config import reading
from pipeline.frontend.arguments import WORKDIR, ConfigSource, Path, String, checked_arguments
from pipeline.frontend.session import BY, Session, given_config, on_serving_folder
from pipeline.model_choice import find_serving_folder


@click.command()
@click.argument("run", required=False)
@BY
@on_serving_folder
def command(session: Session, serving: ServingFolder, run: str | None, by: str | None) -> None:
    """Serve the model that RUN staged, or the only staged one."""
    session.report(_promote(serving, run, by, given_config()), _show)


@checked_arguments
def promote(
    run: String | None = None,
    *,
    by: String | None = None,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
) -> Promotion:
    """Serves the model that `run` staged, or the only staged one. `by` is who approves it."""
    return _promote(find_serving_folder(workdir, config, name), run, by, config)


def _promote(
    serving: ServingFolder, run: str | None, by: str | None, config: reading.Source | None
) -> Promotion:
    decision = decisions.promote(serving, run, by)
    webhook.tell_of_decision("promoted", serving.name, decision, config)
    return decision


def _show(console: Console, result: Promotion) -> None:
    console.print(result.headline, style="bold", soft_wrap=True)
