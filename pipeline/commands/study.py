"""`wgan study`: compares weight clipping with the gradient penalty."""

import math
from typing import Any

import click
from rich.console import Console

from pipeline import preflight
from pipeline.frontend.session import Session, amount, in_session_with_settings
from pipeline.sample import ARCHIVE
from trainer.common.errors import InputError

PARTS = ("toys", "depth", "race", "robustness")


@click.command()
@click.argument("data_or_config", required=False)
@click.option(
    "--part",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Run only this. May be repeated.",
)
@amount("--effort", metavar="FACTOR", default=1, help="Scales every training run's length.")
@in_session_with_settings
def command(
    session: Session, data_or_config: str | None, parts: tuple[str, ...], effort: float
) -> None:
    """Compare weight clipping with the gradient penalty, on the sample or on your images.

    All parts together take about an hour on 2 cores. The same command resumes.
    """
    config = session.config(data_or_config or str(ARCHIVE))
    if math.isnan(effort):
        raise InputError("--effort must be a number.")
    preflight.check_run(config)
    with session.scratch(config) as scratch, session.workdir.exclusive():
        from pipeline.experiments.study import conduct

        result = conduct.study(config, parts or PARTS, effort, scratch, session.workdir / "study")
    session.report(result, _show)


def _show(console: Console, result: dict[str, Any]) -> None:
    console.print(f"The figures and tables are in {result['report']}", soft_wrap=True)
