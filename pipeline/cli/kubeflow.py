"""`wgan kubeflow compile`, `run` and `schedule`."""

import importlib.util
import os
from typing import TYPE_CHECKING, Any

import click

from pipeline.cli import options
from trainer.errors import InputError, WganError

if TYPE_CHECKING:
    import kfp

    from pipeline.cli.session import Session
    from pipeline.config import Config
    from pipeline.kubeflow.uploads import Uploaded


@click.group()
def kubeflow() -> None:
    """Run the pipeline on Kubeflow Pipelines 2, once or on a schedule."""


@kubeflow.command("compile")
@click.argument("config_file", metavar="CONFIG")
@click.option("--out", required=True, metavar="FILE", help="The package to write, in YAML.")
@options.in_session_with_settings
def compile_(session: "Session", config_file: str, out: str) -> None:
    """Write the package. It needs no access to the data or the cluster."""
    from components import storage
    from pipeline.cli import kubeflow_views
    from pipeline.local import preflight

    config = _config(session, config_file)
    preflight.require_writable(os.path.dirname(out), "--out")
    if os.path.isdir(out) or os.path.realpath(out) == os.path.realpath(config_file):
        raise InputError(f"--out {out}: name a file, and not the config.")
    with session.temporary_log():
        from pipeline.kubeflow import package

        storage.write(out, package.compiled(config))
    session.report({"package": out, "device": config.train.device}, kubeflow_views.compiled)


@kubeflow.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit with 3 if it blocks.")
@options.in_session_with_settings
def run(session: "Session", config_file: str, wait: bool) -> None:
    """Start one run on the cluster."""
    from pipeline.cli import kubeflow_views
    from trainer import progress

    config = _config(session, config_file, "host")
    with session.temporary_log():
        from pipeline.kubeflow import connection, runs

        with connection.connect(config.kubeflow) as client:
            result = runs.start(
                client, config.kubeflow, config.kubeflow_name, _upload(client, config)
            )
            if wait:
                progress.finish("Started", result["url"])
                try:
                    result = runs.wait(client, result, session.workdir.serving(config))
                except KeyboardInterrupt:
                    raise WganError(f"Stopped waiting. The run goes on: {result['url']}") from None
    session.report(result, kubeflow_views.run)


@kubeflow.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--list", "only_list", is_flag=True, help="Show the schedule, and change nothing.")
@click.option("--pause", is_flag=True, help="Disable it, until this command is run without.")
@options.in_session_with_settings
def schedule(session: "Session", config_file: str, only_list: bool, pause: bool) -> None:
    """Create or change the model's one schedule, from kubeflow.schedule."""
    from pipeline.cli import kubeflow_views
    from pipeline.kubeflow import cron

    if only_list and pause:
        raise InputError("Give --list or --pause, not both.")
    config = _config(session, config_file, "host", *["schedule"] * (not only_list and not pause))
    with session.temporary_log():
        from pipeline.kubeflow import connection, schedules

        with connection.connect(config.kubeflow) as client:
            ours = schedules.Schedules(client, config.kubeflow, config.kubeflow_name)
            if pause:
                ours.pause()
            elif not only_list:
                ours.make_the_only(_upload(client, config))
            found: list[dict[str, Any]] = ours.summaries()
    for one in found:
        times = cron.next_times(one["cron"], 3) if one["enabled"] and one["cron"] else []
        one["next"] = [time.isoformat() for time in times]
    session.report({"name": config.name, "schedules": found}, kubeflow_views.schedules)


def _config(session: "Session", path: str, *required: str) -> "Config":
    from pipeline.config import reading
    from pipeline.kubeflow import cluster_config
    from trainer import progress

    if not reading.is_config_file(path):
        raise InputError(f"{path}: name a .yaml config with a kubeflow section.")
    config = cluster_config.checked(session.config(path))
    for key in required:
        if getattr(config.kubeflow, key) is None:
            raise InputError(f"In {path}: kubeflow.{key} is required for this command.")
    if importlib.util.find_spec("kfp") is None:
        raise WganError("The Kubeflow commands need kfp, which installs on Python 3.11 or later.")
    settings = config.kubeflow
    if settings.secret and settings.root_keys == "auto" and settings.keys_on_the_pod:
        progress.warn(
            f"Every step will need {' and '.join(settings.keys_on_the_pod)} in the secret "
            f"{settings.secret}, to open kubeflow.root. If the service account opens it, set "
            "kubeflow.root_keys=[]."
        )
    return config


def _upload(client: "kfp.Client", config: "Config") -> "Uploaded":
    from pipeline.kubeflow import package, uploads

    name, namespace = config.kubeflow_name, config.kubeflow.namespace
    return uploads.upload(client, name, package.compiled(config), namespace)
