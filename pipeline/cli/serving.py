"""The commands on the serving folder: `wgan status`, `promote`, `reject` and `rollback`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from components.registry.folder import ServingFolder
    from pipeline.cli.session import Session

_BY = click.option("--by", metavar="NAME", help="Who decides.  [default: USER@HOST]")


@click.command()
@click.option(
    "--runs", type=click.IntRange(1), default=20, show_default=True, help="How many runs to list."
)
@options.on_serving_folder
def status(session: "Session", serving: "ServingFolder", runs: int) -> None:
    """Show what is served, what is staged or kept, and each run's verdict."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.status(serving, runs), serving_views.status)


@click.command()
@click.argument("version", type=int, required=False)
@options.on_serving_folder
def rollback(session: "Session", serving: "ServingFolder", version: int | None) -> None:
    """Serve an earlier model again: VERSION, or the one before the served one."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.rollback(serving, version, _webhook()), serving_views.rollback)


@click.command()
@click.argument("run", required=False)
@_BY
@options.on_serving_folder
def promote(session: "Session", serving: "ServingFolder", run: str | None, by: str | None) -> None:
    """Serve the model that RUN staged, or the only staged one."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.promote(serving, run, by, _webhook()), serving_views.decision)


@click.command()
@click.argument("run", required=False)
@click.option("--reason", help="Why, for `wgan status` and for later runs to say.")
@_BY
@options.on_serving_folder
def reject(
    session: "Session",
    serving: "ServingFolder",
    run: str | None,
    reason: str | None,
    by: str | None,
) -> None:
    """Drop the model that RUN staged, or the only staged one, for good."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.reject(serving, run, reason, by, _webhook()), serving_views.decision)


def _webhook() -> str | None:
    from pipeline.local import commands

    return commands.webhook_in(click.get_current_context().params["config"])
