"""`wgan kubeflow compile`, `run` and `schedule`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options
from trainer.errors import InputError

if TYPE_CHECKING:
    from pipeline.config import Config


@click.group()
def kubeflow() -> None:
    """Run the pipeline on Kubeflow Pipelines 2, once or on a schedule."""


@kubeflow.command("compile")
@click.argument("config_file", metavar="CONFIG")
@click.option("--out", required=True, metavar="FILE", help="The package to write, in YAML.")
@options.in_session_with_settings
def compile_(session: "options.Session", config_file: str, out: str) -> None:
    """Write the package. It needs no access to the data or the cluster."""
    from pipeline.cli import kubeflow_views
    from pipeline.kubeflow import commands

    result = commands.compile_to(session, _config(session, config_file), config_file, out)
    session.report(result, kubeflow_views.compiled)


@kubeflow.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit with 3 if it blocks.")
@options.in_session_with_settings
def run(session: "options.Session", config_file: str, wait: bool) -> None:
    """Start one run on the cluster."""
    from pipeline.cli import kubeflow_views
    from pipeline.kubeflow import commands

    config = _config(session, config_file, "host")
    session.report(commands.run(session, config, wait), kubeflow_views.run)


@kubeflow.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--list", "only_list", is_flag=True, help="Show the schedule, and change nothing.")
@click.option("--pause", is_flag=True, help="Disable it, until this command is run without.")
@options.in_session_with_settings
def schedule(session: "options.Session", config_file: str, only_list: bool, pause: bool) -> None:
    """Create or change the model's one schedule, from kubeflow.schedule."""
    from pipeline.cli import kubeflow_views
    from pipeline.kubeflow import commands

    if only_list and pause:
        raise InputError("Give --list or --pause, not both.")
    config = _config(session, config_file, "host", *["schedule"] * (not only_list and not pause))
    session.report(commands.schedule(session, config, only_list, pause), kubeflow_views.schedules)


def _config(session: "options.Session", path: str, *required: str) -> "Config":
    from pipeline.config import reading
    from pipeline.kubeflow import commands

    if not reading.is_config_file(path):
        raise InputError(f"{path}: name a .yaml config with a kubeflow section.")
    return commands.checked(session.config(path), path, *required)
