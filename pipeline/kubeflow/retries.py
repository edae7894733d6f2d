"""Whether a cluster's Argo retries both kinds of pre-emption, as far as one of its runs shows."""

import contextlib
import json
import os

import requests

from pipeline.config.kubeflow import KubeflowSettings
from pipeline.kubeflow.api import TOKEN_VARIABLE
from trainer.common import progress

_LEFT_OUT = {
    "OnError": "whose node shuts down",
    "OnTransientError": "whose node shuts down",
    "OnFailure": "whose pod is deleted",
}


def warn_if_partial(settings: KubeflowSettings, run_id: str) -> None:
    """Warns if the run's workflow shows that the cluster retries only some pre-emptions.

    Only the first version of KFP's API gives the workflow, with Argo's defaults in it.
    """
    token = os.environ.get(TOKEN_VARIABLE)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    url = f"{str(settings.host).rstrip('/')}/apis/v1beta1/runs/{run_id}"
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # then it cannot be told
        run = requests.get(url, headers=headers, timeout=10).json()
        workflow = json.loads(run["pipeline_runtime"]["workflow_manifest"])
        strategy = workflow["spec"].get("templateDefaults", {}).get("retryStrategy", {})
        policy = strategy.get("retryPolicy", "Always" if "expression" in strategy else "OnFailure")
        if workflow["status"]["phase"] and policy in _LEFT_OUT:
            progress.warn(
                f"This cluster does not retry a step {_LEFT_OUT[policy]}, so a pre-emption may end "
                'a run. See "Retries" in docs/kubeflow.md.'
            )
