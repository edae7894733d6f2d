"""`wgan kubeflow compile`, `run` and `schedule`."""

import click

from pipeline.cli import views
from pipeline.cli.session import (
    Session,
    in_session_with_settings,
)
from pipeline.commands import kubeflow
from pipeline.config import Config, reading
from trainer.common.errors import InputError


@click.group()
def kubeflow_group() -> None:
    """Run the pipeline on Kubeflow Pipelines 2, once or on a schedule."""


@kubeflow_group.command("compile")
@click.argument("config_file", metavar="CONFIG")
@click.option("--out", required=True, metavar="FILE", help="The package to write, in YAML.")
@in_session_with_settings
def compile_(session: Session, config_file: str, out: str) -> None:
    """Write the package. It needs no access to the data or the cluster."""

    result = kubeflow.compile_to(session, _config(session, config_file), config_file, out)
    session.report(result, views.compiled)


@kubeflow_group.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit with 3 if it blocks.")
@in_session_with_settings
def run_command(session: Session, config_file: str, wait: bool) -> None:
    """Start one run on the cluster."""

    config = _config(session, config_file, "host")
    session.report(kubeflow.run(session, config, wait), views.kubeflow_run)


@kubeflow_group.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--list", "only_list", is_flag=True, help="Show the schedule, and change nothing.")
@click.option("--pause", is_flag=True, help="Disable it, until this command is run without.")
@in_session_with_settings
def schedule_command(session: Session, config_file: str, only_list: bool, pause: bool) -> None:
    """Create or change the model's one schedule, from kubeflow.schedule."""

    if only_list and pause:
        raise InputError("Give --list or --pause, not both.")
    config = _config(session, config_file, "host", *["schedule"] * (not only_list and not pause))
    session.report(kubeflow.schedule(session, config, only_list, pause), views.schedules)


def _config(session: Session, path: str, *required: str) -> Config:

    if not reading.is_config_file(path):
        raise InputError(f"{path}: name a .yaml config with a kubeflow section.")
    return kubeflow.checked(session.config(path), path, *required)
