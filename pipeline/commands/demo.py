"""`wgan demo`: `wgan run` on the bundled sample."""

from typing import Any

import click

from pipeline.commands.run import run_in_session
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.sample import ARCHIVE

# A fixed number of steps, so that a slower machine gets as good a model.
DEMO_SETTINGS: dict[str, Any] = {
    "name": "fashion-mnist",
    "train": {"steps": 1500},
    "gate": {"extractor": "resnet18", "samples": 1000},
}


@click.command()
@in_session_with_settings
def command(session: Session) -> None:
    """Run the whole pipeline on the bundled Fashion-MNIST sample."""
    run_in_session(session, str(ARCHIVE), DEMO_SETTINGS)
