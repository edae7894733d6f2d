"""What the Kubeflow commands do. Each imports kfp only once its log is in place."""

import importlib.util
import os
from typing import Any

from components.io import storage
from pipeline import preflight
from pipeline.commands.job import Job
from pipeline.config import Config, cron
from pipeline.kubeflow import cluster_config
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError, WganError


def checked(config: Config, path: str, *required: str) -> Config:
    """The other functions take this. `required` are the `kubeflow` keys that the command needs."""
    config = cluster_config.checked(config)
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


def compile_to(job: Job, config: Config, config_file: str, out: str) -> dict[str, Any]:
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


def run(job: Job, config: Config, wait: bool) -> dict[str, Any]:
    cluster_config.require_no_secrets(config)
    with job.temporary_log():
        from pipeline.kubeflow import api, retries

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
                retries.warn_if_partial(config.kubeflow, result["kubeflow_run"])


def schedule(job: Job, config: Config, only_list: bool, pause: bool) -> dict[str, Any]:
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
