"""`wgan run`: the whole pipeline on this machine."""

import io
import os
from collections.abc import Callable
from typing import Any, cast

import click
from PIL import Image
from rich.color import Color
from rich.console import Console
from rich.style import Style
from rich.text import Text

from components.io import credentials, storage
from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord
from pipeline import failure, preflight, provenance, webhook
from pipeline.config import Config, reading
from pipeline.frontend.arguments import WORKDIR, Images, Path, Settings, checked_arguments
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.frontend.verdicts import show_verdict
from pipeline.start import start
from pipeline.workdir import retention
from trainer.common.errors import InputError
from trainer.devices import cluster


@click.command()
@click.argument("data_or_config")
@in_session_with_settings
def command(session: Session, data_or_config: str) -> None:
    """Train, gate and push a generator from images or a config file."""
    run_in_session(session, data_or_config, {})


@checked_arguments
def run(
    data: Images,
    *,
    settings: Settings | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> RunRecord:
    """Trains a generator, judges it, and pushes it to the serving folder if it is blessed.

    `data` is a path to images, an array `[n, H, W, C]`, a pair `(images, labels)`, a config file,
    or a config as a dict. `settings` changes it as `--set` does: `{"train.minutes": 30}`.
    A blocked model is a result, not an error.
    """
    with Child(workdir, quiet) as child:
        record = child.call(_reported_run, child.config("data", data, settings, _load_config))
    return cast(RunRecord, record)  # it is None only on the other workers of a TF_CONFIG


def run_in_session(session: Session, data_or_config: str, defaults: reading.Tree) -> None:
    """Loads the config, runs the whole pipeline, and prints the result."""
    config = _load_config(data_or_config, session.overrides, defaults)
    if record := _reported_run(session, config):
        session.report(record, show_run)


def _load_config(
    source: str | reading.Tree, overrides: reading.Overrides, defaults: reading.Tree | None = None
) -> Config:
    """Tells the webhook of a config that is refused, since that run has failed too."""
    try:
        return reading.load(source, overrides, defaults)
    except InputError as error:
        url, name = (reading.stated(source, overrides, key) for key in ("webhook", "name"))
        name = name or Config.model_fields["name"].default
        webhook.tell(url, webhook.failure(name, credentials.redacted(str(error))))
        raise


def _reported_run(job: Job, config: Config) -> RunRecord | None:
    """Returns None on a worker other than the chief, which only helps to train."""
    with failure.reported(
        failure.Run(config.name, job.run_id, config.webhook), job.explain
    ) as note:
        record = _run(job, config, note)
    if record and (warning := webhook.tell(config.webhook, webhook.verdict(record))):
        record = record.model_copy(update={"warnings": [*record.warnings, warning]})
        history.save(job.workdir.serving(config), record)
    return record


def _run(
    job: Job, config: Config, record_failure_in: Callable[[ServingFolder], None]
) -> RunRecord | None:
    workdir, serving = job.workdir, job.workdir.serving(config)

    def once_apart() -> None:
        # A mistake in a first command leaves nothing behind.
        if config.serving.path or os.path.isdir(serving.path):
            record_failure_in(serving)

    fingerprint = start(config, workdir, serving, "--workdir", once_apart)
    if not cluster.membership().is_chief:
        with job.scratch(config) as scratch:
            from pipeline import runner

            runner.follow(config, workdir.serving(config), scratch.folder)
        return None
    record_failure_in(serving)
    preflight.require_room_for_tiles(config.data, workdir.shared(config))
    job.log_to_workdir()
    job.expect("Ingest", "Transform", "Served model")
    origin = provenance.origin(config, job.run_id, fingerprint)
    with workdir.exclusive(), retention.upheld(workdir, config, is_exclusive=True):
        is_alone = cluster.membership().workers == 1  # other workers would wait for ever
        record = provenance.repeat(workdir.serving(config), origin) if is_alone else None
        if record is None:
            from pipeline import runner

            record = runner.run(config, workdir, origin, fingerprint)
    return record


def show_run(console: Console, result: RunRecord) -> None:
    """Prints a run's verdict and paths, and some samples if the terminal has enough colours."""
    if result.sample_grid and console.color_system in ("256", "truecolor"):
        _show_picture(console, result.sample_grid, result.data.shape)
    show_verdict(console, result)
    model = ("Model", result.model) if result.model else ("Candidate", result.candidate)
    for title, path in (model, ("Samples", result.sample_grid), ("Report", result.report)):
        if path:
            console.print(f"{title:<11}{path}", soft_wrap=True)
    if result.staged:
        console.print(f"Next: wgan promote {result.staged}, or wgan reject", style="bold")


def _show_picture(console: Console, path: str, shape: tuple[int, ...]) -> None:
    """The grid's top left corner, at two pixels a character."""
    grid = Image.open(io.BytesIO(storage.read(path))).convert("RGB")
    scale = min(1.0, 33 / (shape[1] + 1))
    across = min(8, max(1, int(console.width / scale) // (shape[1] + 1)))
    corner = grid.crop((0, 0, across * (shape[1] + 1) - 1, 2 * (shape[0] + 1) - 1))
    corner = corner.resize((round(corner.width * scale), round(corner.height * scale)))
    pixels: Any = corner.load()
    console.print()
    for y in range(0, corner.height - 1, 2):
        line = Text(no_wrap=True)
        for x in range(corner.width):
            top, bottom = Color.from_rgb(*pixels[x, y]), Color.from_rgb(*pixels[x, y + 1])
            line.append("▀", Style(color=top, bgcolor=bottom))
        console.print(line)
