"""`wgan run` and `wgan demo`."""

import atexit
import gc
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.cli.session import Session

# A fixed number of steps, so that a slower machine gets the same model.
DEMO_SETTINGS: dict[str, Any] = {
    "name": "fashion-mnist",
    "train": {"steps": 2000, "batch_size": 32},
    "gate": {"extractor": "resnet18", "samples": 1000},
}


@click.command()
@click.argument("data_or_config")
@options.in_session_with_settings
def run(session: "Session", data_or_config: str) -> None:
    """Train, gate and push a generator from images or a config file."""
    _run(session, data_or_config, {})


@click.command()
@options.in_session_with_settings
def demo(session: "Session") -> None:
    """Run the whole pipeline on the bundled Fashion-MNIST sample."""
    from pipeline.sample import ARCHIVE

    _run(session, str(ARCHIVE), DEMO_SETTINGS)


def _run(session: "Session", data_or_config: str, defaults: dict[str, Any]) -> None:
    from pipeline.cli import views
    from pipeline.local import preflight, unchanged
    from trainer.devices import cluster

    config, workdir = session.config(data_or_config, defaults), session.workdir
    source = preflight.check_run(config)
    if not cluster.membership().is_chief:
        with session.scratch(config) as scratch:
            from pipeline.local import follower

            follower.run(config, workdir.serving(config), scratch.folder)
        return
    session.log_to_workdir()
    session.display.expect("Ingest", "Transform")
    origin = unchanged.origin(config, session.run_id, source.fingerprint)
    with workdir.exclusive():
        is_alone = cluster.membership().workers == 1  # other workers would wait for ever
        result = unchanged.repeat(workdir.serving(config), origin) if is_alone else None
        if result is None:
            _collect_garbage_rarely()
            from pipeline.local import runner

            result = runner.run(config, workdir, origin, source.fingerprint)
    session.report(result, views.run)


def _collect_garbage_rarely() -> None:
    """TFX's imports leave millions of objects, and walking them costs a run about five seconds."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
