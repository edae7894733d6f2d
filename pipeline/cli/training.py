"""The commands that read images, to train on them or judge a model by them, and `clean`."""

import functools
import sys
from typing import Any

import click

from pipeline.cli import views
from pipeline.cli.session import (
    FAILED,
    Session,
    in_session,
    in_session_with_settings,
)
from pipeline.commands import experiments, init
from pipeline.commands.data import data
from pipeline.commands.gate import gate, score
from pipeline.commands.run import config_to_run, run
from pipeline.commands.tpu_check import tpu_check
from pipeline.commands.utility.command import utility
from pipeline.sample import ARCHIVE
from pipeline.workdir import retention

# A fixed number of steps, so that a slower machine gets as good a model.
DEMO_SETTINGS: dict[str, Any] = {
    "name": "fashion-mnist",
    "train": {"steps": 2000},
    "gate": {"extractor": "resnet18", "samples": 1000},
}
PARTS = ("toys", "depth", "race", "robustness")
_amount = functools.partial(
    click.option, type=click.FloatRange(0, 1e6, min_open=True), metavar="N", show_default=True
)


@click.command()
@click.argument("data_or_config")
@in_session_with_settings
def run_command(session: Session, data_or_config: str) -> None:
    """Train, gate and push a generator from images or a config file."""
    _run(session, data_or_config, {})


@click.command()
@in_session_with_settings
def demo_command(session: Session) -> None:
    """Run the whole pipeline on the bundled Fashion-MNIST sample."""

    _run(session, str(ARCHIVE), DEMO_SETTINGS)


def _run(session: Session, data_or_config: str, defaults: dict[str, Any]) -> None:

    config = config_to_run(data_or_config, session.overrides, defaults)
    if result := run(session, config):
        session.report(result, views.run)


@click.command()
@click.argument("data_or_config", metavar="DATA")
@click.option("--export", metavar="DIR", help="Write every used image there, as training sees it.")
@click.option(
    "--list", "listing", metavar="FILE.csv", help="Write each file's label, group and side there."
)
@in_session_with_settings
def data_command(
    session: Session, data_or_config: str, export: str | None, listing: str | None
) -> None:
    """Read a collection of images, and say what is used and what is skipped."""
    summary = data(session, session.config(data_or_config), export, listing)
    session.report({"data": summary.to_dict()}, lambda console, _: views.data(console, summary))


@click.command()
@click.argument("data_path", metavar="DATA")
@click.option(
    "--out", default="wgan.yaml", show_default=True, metavar="FILE", help="Where to write it."
)
def init_command(data_path: str, out: str) -> None:
    """Write a short, commented config that suits the images."""

    with Session() as session:
        init.write(data_path, out)
    session.out.print(f"Wrote {out}. Next: wgan run {out}", soft_wrap=True)


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and remove nothing.")
@click.option("--config", metavar="FILE", help="Also clean this config's Beam --temp_location.")
@in_session
def clean_command(session: Session, dry_run: bool, config: str | None) -> None:
    """Free what can be made again, and every copy of your images. Models and verdicts stay."""

    settings = session.config(config) if config else None
    session.report(retention.clean(session.workdir, settings, dry_run), views.clean)


@click.command("tpu-check")
@click.argument("data_or_config")
@click.option("--topology", default="v5e:2x2", show_default=True, help="The TPU to compile for.")
@in_session_with_settings
def tpu_check_command(session: Session, data_or_config: str, topology: str) -> None:
    """Trace and compile the training step for a TPU, without one."""

    result = tpu_check(session, session.config(data_or_config), topology)
    session.report(result, views.tpu_check)
    if not result["passed"]:
        sys.exit(FAILED)


@click.command()
@click.argument("data_or_config")
@click.option(
    "--out", default="tuned.yaml", show_default=True, metavar="FILE", help="The config to write."
)
@_amount("--minutes", default=15, help="For the whole search; raise it to go on with one.")
@_amount("--trial-seconds", default=40, help="Of training, in each trial.")
@in_session_with_settings
def tune_command(
    session: Session, data_or_config: str, out: str, minutes: float, trial_seconds: float
) -> None:
    """Search for the penalty weight, learning rates and critic steps."""

    config = session.config(data_or_config)
    session.report(experiments.tune(session, config, out, minutes, trial_seconds), views.tune)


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
@in_session_with_settings
def study_command(
    session: Session, data_or_config: str | None, parts: tuple[str, ...], effort: float
) -> None:
    """Compare weight clipping with the gradient penalty, on the sample or on your images.

    All parts together take about an hour on 2 cores. The same command resumes.
    """

    config = session.config(data_or_config or str(ARCHIVE))
    session.report(experiments.study(session, config, parts or PARTS, effort), views.study)


@click.command()
@click.argument("real")
@click.argument("fake")
@in_session_with_settings
def score_command(session: Session, real: str, fake: str) -> None:
    """Measure how alike two collections of images are."""

    session.report(score(session, session.config(real), fake), views.score)


@click.command()
@click.argument("candidate")
@click.option("--data", required=True, help="The images that it was trained on, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images that it never saw.")
@click.option("--baseline", metavar="MODEL", help="A model, or its samples, to be no worse than.")
@in_session_with_settings
def gate_command(
    session: Session, candidate: str, data: str, holdout: str | None, baseline: str | None
) -> None:
    """Judge a SavedModel, an ONNX file or generated images, trained anywhere."""

    result = gate(session, session.config(data), candidate, holdout, baseline)
    session.report(result, views.gate)


@click.command()
@click.argument("samples")
@click.option("--data", required=True, help="The real, labelled images, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images to test on, that no generator saw.")
@in_session_with_settings
def utility_command(session: Session, samples: str, data: str, holdout: str | None) -> None:
    """Say whether adding these labelled samples helps a classifier."""

    session.report(utility(session, session.config(data), samples, holdout), views.utility)
