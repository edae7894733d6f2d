"""`wgan kubeflow compile`, `run` and `schedule`. Each imports kfp once its log is in place."""

import datetime
import importlib.util
import os
from typing import Any

import click
from rich.console import Console

from components.io import storage
from components.results import RunRecord
from pipeline import preflight
from pipeline.config import Config, cron, reading
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.frontend.verdicts import show_verdict
from pipeline.kubeflow import cluster_config
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError, WganError


@click.group()
def command() -> None:
    """Run the pipeline on Kubeflow Pipelines 2, once or on a schedule."""


@command.command("compile")
@click.argument("config_file", metavar="CONFIG")
@click.option("--out", required=True, metavar="FILE", help="The package to write, in YAML.")
@in_session_with_settings
def compile_(session: Session, config_file: str, out: str) -> None:
    """Write the package. It needs no access to the data or the cluster."""
    result = _compile(session, _config(session, config_file), config_file, out)
    session.report(result, _show_package)


@command.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--wait", is_flag=True, help="Wait for the verdict, and exit with 3 if it blocks.")
@in_session_with_settings
def run_command(session: Session, config_file: str, wait: bool) -> None:
    """Start one run on the cluster."""
    config = _config(session, config_file, "host")
    session.report(_run(session, config, wait), _show_run)


@command.command()
@click.argument("config_file", metavar="CONFIG")
@click.option("--list", "only_list", is_flag=True, help="Show the schedule, and change nothing.")
@click.option("--pause", is_flag=True, help="Pause it. The command without this resumes it.")
@in_session_with_settings
def schedule_command(session: Session, config_file: str, only_list: bool, pause: bool) -> None:
    """Create or change the model's one schedule, from kubeflow.schedule."""
    if only_list and pause:
        raise InputError("Give --list or --pause, not both.")
    config = _config(session, config_file, "host", *["schedule"] * (not only_list and not pause))
    session.report(_schedule(session, config, only_list, pause), _show_schedules)


def _config(session: Session, path: str, *required: str) -> Config:
    """Reads it for a cluster. `required` are the `kubeflow` keys that the command needs."""
    if not reading.is_config_file(path):
        raise InputError(f"{path}: name a .yaml config with a kubeflow section.")
    config = cluster_config.checked(session.config(path))
    settings = config.kubeflow
    for key in required:
        if getattr(settings, key) is None:
            raise InputError(f"In {path}: kubeflow.{key} is required for this command.")
    if importlib.util.find_spec("kfp") is None:
        raise WganError("The Kubeflow commands need kfp, which installs on Python 3.11 or later.")
    if settings.secret and settings.root_keys == "auto" and settings.keys_on_the_pod:
        progress.warn(
            f"Every step will need {' and '.join(settings.keys_on_the_pod)} in the secret "
            f"{settings.secret}, to open kubeflow.root. If the service account opens it, set "
            "kubeflow.root_keys=[]."
        )
    return config


def _compile(job: Job, config: Config, config_file: str, out: str) -> dict[str, Any]:
    cluster_config.require_no_secrets(config)
    preflight.require_writable(os.path.dirname(out), "--out")
    if os.path.isdir(out) or os.path.realpath(out) == os.path.realpath(config_file):
        raise InputError(f"--out {out}: name a file, and not the config.")
    overlap.check_file(
        out, job.workdir, job.workdir.serving(config).path, [config.data.model_dump()]
    )
    with job.temporary_log():
        from pipeline.kubeflow import package

        storage.write(out, package.compiled(config))
    return {"package": out, "device": config.train.device}


def _run(job: Job, config: Config, wait: bool) -> dict[str, Any]:
    cluster_config.require_no_secrets(config)
    with job.temporary_log():
        from pipeline.kubeflow import api

        with api.connect(config.kubeflow) as client:
            uploaded = _upload(client, config)
            result = api.start(client, config.kubeflow, config.kubeflow_name, uploaded)
            if not wait:
                return result
            progress.finish("Started", result["url"])
            try:
                return api.wait(client, result, job.workdir.serving(config))
            except KeyboardInterrupt:
                raise WganError(f"Stopped waiting. The run goes on: {result['url']}") from None
            finally:
                api.warn_of_partial_retries(config.kubeflow, result["kubeflow_run"])


def _schedule(job: Job, config: Config, only_list: bool, pause: bool) -> dict[str, Any]:
    if not (only_list or pause):
        cluster_config.require_no_secrets(config)
    with job.temporary_log():
        from pipeline.kubeflow import api, schedules

        with api.connect(config.kubeflow) as client:
            ours = schedules.Schedules(client, config.kubeflow, config.kubeflow_name)
            if pause:
                ours.pause()
            elif not only_list:
                ours.make_the_only(_upload(client, config))
            found = ours.summaries()
    for one in found:
        times = cron.next_times(one["cron"], 3) if one["enabled"] and one["cron"] else []
        one["next"] = [time.isoformat() for time in times]
    return {"name": config.name, "schedules": found}


def _upload(client: Any, config: Config) -> Any:
    from pipeline.kubeflow import api, package

    name, namespace = config.kubeflow_name, config.kubeflow.namespace
    return api.upload(client, name, package.compiled(config), namespace)


def _show_package(console: Console, result: dict[str, Any]) -> None:
    device = result["device"].upper()
    console.print(f"Wrote {result['package']}, with the trainer on a {device}.", soft_wrap=True)


def _show_run(console: Console, result: dict[str, Any]) -> None:
    if "verdict" in result:
        show_verdict(console, RunRecord(**result))
    console.print(f"The run is at {result['url']}", soft_wrap=True)


def _show_schedules(console: Console, result: dict[str, Any]) -> None:
    if not result["schedules"]:
        console.print(f"{result['name']} has no schedule.")
    for one in result["schedules"]:
        state = "enabled" if one["enabled"] else "paused"
        when = one["cron"] or "a schedule that was made elsewhere"
        console.print(f"{result['name']}: {when} is {state}.", style="bold")
        if not one["enabled"]:
            console.print("  If it misses a run meanwhile, enabling it starts one at once.")
        for time in one["next"]:
            console.print(f"  {datetime.datetime.fromisoformat(time):%a %Y-%m-%d %H:%M} UTC")
