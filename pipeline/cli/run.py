"""`wgan run` and `wgan demo`."""

from typing import Any

import click

from pipeline.cli import options

# A fixed number of steps, so that a slower machine gets as good a model. The first generation,
# because the second covers this data so unevenly that the gate often blocks it.
DEMO_SETTINGS: dict[str, Any] = {
    "name": "fashion-mnist",
    "train": {"steps": 2000, "batch_size": 32, "generation": 1},
    "gate": {"extractor": "resnet18", "samples": 1000},
}


@click.command()
@click.argument("data_or_config")
@options.in_session_with_settings
def run(session: "options.Session", data_or_config: str) -> None:
    """Train, gate and push a generator from images or a config file."""
    _run(session, data_or_config, {})


@click.command()
@options.in_session_with_settings
def demo(session: "options.Session") -> None:
    """Run the whole pipeline on the bundled Fashion-MNIST sample."""
    from pipeline.sample import ARCHIVE

    _run(session, str(ARCHIVE), DEMO_SETTINGS)


def _run(session: "options.Session", data_or_config: str, defaults: dict[str, Any]) -> None:
    from pipeline.cli import views
    from pipeline.local import commands

    config = commands.config_to_run(data_or_config, session.overrides, defaults)
    if result := commands.run(session, config):
        session.report(result, views.run)
