"""Starts one run, and waits for its verdict."""

import time
from typing import Any

import kfp

from components.registry import history
from components.registry.folder import ServingFolder
from pipeline.kubeflow import connection
from pipeline.kubeflow.settings import KubeflowSettings
from pipeline.kubeflow.uploads import Uploaded
from trainer import progress
from trainer.errors import WganError

_ENDED = ("SUCCEEDED", "FAILED", "SKIPPED", "CANCELED")
_LONGEST_PAUSE_SECONDS = 15


def start(
    client: kfp.Client, settings: KubeflowSettings, name: str, package: Uploaded
) -> dict[str, Any]:
    experiment = connection.experiment_id(client, settings)
    run = client.run_pipeline(
        experiment,
        name,
        pipeline_root=settings.root,  # the package's own default is read only by the web form
        service_account=settings.service_account,
        **package._asdict(),
    )
    url = f"{str(settings.host).rstrip('/')}/#/runs/details/{run.run_id}"
    return {"kubeflow_run": run.run_id, "state": run.state, "url": url}


def wait(client: kfp.Client, run: dict[str, Any], serving: ServingFolder) -> dict[str, Any]:
    """Adds the run's record. A finished run may be a blocked one, so its state is not enough."""
    state = _final_state(client, run["kubeflow_run"])
    record = history.of_kubeflow_run(serving, run["kubeflow_run"])
    if record and (state == "SUCCEEDED" or not record.blessed):
        return record.to_dict() | run | {"state": state}
    if state != "SUCCEEDED":
        raise WganError(f"The run ended as {state}. Its steps' logs are at {run['url']}")
    raise WganError(
        f"The run finished, but its verdict cannot be read from {serving.path} on this machine. "
        f"See {run['url']}"
    )


def _final_state(client: kfp.Client, run_id: str) -> str:
    state, pause = None, 0.25
    while state not in _ENDED:
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
        state, before = connection.patiently(client.get_run, run_id).state, state
        if state != before:
            progress.finish("Run", str(state).lower())
    return str(state)
