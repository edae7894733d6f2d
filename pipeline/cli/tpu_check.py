"""`wgan tpu-check`."""

import sys

import click

from pipeline.cli import options


@click.command("tpu-check")
@click.argument("data_or_config")
@click.option("--topology", default="v5e:2x2", show_default=True, help="The TPU to compile for.")
@options.in_session_with_settings
def tpu_check(session: "options.Session", data_or_config: str, topology: str) -> None:
    """Trace and compile the training step for a TPU, without one."""
    from pipeline.cli import views
    from pipeline.cli.session import FAILED
    from pipeline.local import commands

    result = commands.tpu_check(session, session.config(data_or_config), topology)
    session.report(result, views.tpu_check)
    if not result["fits"]:
        sys.exit(FAILED)
