"""`wgan tune` and `wgan study`."""

import math
import os
from typing import TYPE_CHECKING

import click

from pipeline.cli import options
from trainer.errors import InputError

if TYPE_CHECKING:
    from pipeline.cli.session import Session

PARTS = ("toys", "depth", "race", "robustness")
_POSITIVE = click.FloatRange(0, 1e6, min_open=True)


@click.command()
@click.argument("data_or_config")
@click.option(
    "--out", default="tuned.yaml", show_default=True, metavar="FILE", help="The config to write."
)
@click.option(
    "--minutes",
    type=_POSITIVE,
    metavar="N",
    default=15,
    show_default=True,
    help="For the whole search; raise it to go on with one.",
)
@click.option(
    "--trial-seconds",
    type=_POSITIVE,
    metavar="N",
    default=40,
    show_default=True,
    help="Of training, in each trial.",
)
@options.in_session_with_settings
def tune(
    session: "Session", data_or_config: str, out: str, minutes: float, trial_seconds: float
) -> None:
    """Search for the penalty weight, learning rates and critic steps."""
    from pipeline.cli import views
    from pipeline.experiments.tune import tuned_config
    from pipeline.local import preflight
    from trainer.settings import digest

    config = session.config(data_or_config)
    preflight.check_run(config)
    tuned_config.check_target(out)
    if not 60 * minutes >= 2 * trial_seconds:
        raise InputError(
            "--minutes must leave time for two trials. Raise it, or lower --trial-seconds."
        )
    with session.scratch(config) as scratch, session.workdir.exclusive():
        from pipeline.experiments.tune import search
        from pipeline.experiments.yardstick import Yardstick
        from pipeline.local.preparation import prepare
        from trainer.devices import strategy

        strategy.place(config.train)
        dataset = prepare(config.data, config.beam, scratch.folder)
        yardstick = Yardstick(dataset, config.gate)
        key = digest(
            [dataset.fingerprint, config.train.identity(), yardstick.choice.title, trial_seconds]
        )
        os.makedirs(session.workdir / "tuning", exist_ok=True)
        journal = session.workdir / f"tuning/{key}.log"
        result = search.search(
            yardstick, config.train, search.Budget(minutes, trial_seconds), journal
        )
    tuned_config.write(out, config, result["settings"])
    protocol = {"extractor": yardstick.choice.name, "samples": len(yardstick.scored_rows)}
    session.report(result | protocol | {"config": out}, views.tune)


@click.command()
@click.argument("data_or_config", required=False)
@click.option(
    "--part",
    "parts",
    type=click.Choice(PARTS),
    multiple=True,
    help="Run only this. May be repeated.",
)
@click.option(
    "--effort",
    type=_POSITIVE,
    metavar="FACTOR",
    default=1,
    show_default=True,
    help="Scales every training run's length.",
)
@options.in_session_with_settings
def study(
    session: "Session", data_or_config: str | None, parts: tuple[str, ...], effort: float
) -> None:
    """Compare weight clipping with the gradient penalty, on the sample or on your images.

    All parts together take about an hour on 2 cores. The same command resumes.
    """
    from pipeline.cli import views
    from pipeline.local import preflight
    from pipeline.sample import ARCHIVE

    if math.isnan(effort):
        raise InputError("--effort must be a number.")
    config = session.config(data_or_config or str(ARCHIVE))
    preflight.check_run(config)
    with session.scratch(config) as scratch, session.workdir.exclusive():
        from pipeline.experiments.study import conduct

        result = conduct.study(config, parts or PARTS, effort, scratch, session.workdir / "study")
    session.report(result, views.study)
