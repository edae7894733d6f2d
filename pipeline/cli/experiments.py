"""`wgan tune` and `wgan study`."""

import functools

import click

from pipeline.cli import options

PARTS = ("toys", "depth", "race", "robustness")
_amount = functools.partial(
    click.option, type=click.FloatRange(0, 1e6, min_open=True), metavar="N", show_default=True
)


@click.command()
@click.argument("data_or_config")
@click.option(
    "--out", default="tuned.yaml", show_default=True, metavar="FILE", help="The config to write."
)
@_amount("--minutes", default=15, help="For the whole search; raise it to go on with one.")
@_amount("--trial-seconds", default=40, help="Of training, in each trial.")
@options.in_session_with_settings
def tune(
    session: "options.Session", data_or_config: str, out: str, minutes: float, trial_seconds: float
) -> None:
    """Search for the penalty weight, learning rates and critic steps."""
    from pipeline.cli import views
    from pipeline.experiments import commands

    config = session.config(data_or_config)
    session.report(commands.tune(session, config, out, minutes, trial_seconds), views.tune)


@click.command()
@click.argument("data_or_config", required=False)
@click.option(
    "--part",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Run only this. May be repeated.",
)
@_amount("--effort", metavar="FACTOR", default=1, help="Scales every training run's length.")
@options.in_session_with_settings
def study(
    session: "options.Session", data_or_config: str | None, parts: tuple[str, ...], effort: float
) -> None:
    """Compare weight clipping with the gradient penalty, on the sample or on your images.

    All parts together take about an hour on 2 cores. The same command resumes.
    """
    from pipeline.cli import views
    from pipeline.experiments import commands
    from pipeline.sample import ARCHIVE

    config = session.config(data_or_config or str(ARCHIVE))
    session.report(commands.study(session, config, parts or PARTS, effort), views.study)
