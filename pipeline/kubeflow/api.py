"""KFP's client, with its failures put into words: uploads a package, starts a run, and waits."""

import contextlib
import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import kfp
import requests
import tenacity
import urllib3
from kfp_server_api import ApiException

from components.registry import history
from components.registry.folder import ServingFolder
from pipeline.config.kubeflow import KubeflowSettings
from trainer.common import progress
from trainer.common.errors import WganError

TOKEN_VARIABLE = "KFP_TOKEN"
FAILURES = (ApiException, urllib3.exceptions.HTTPError, TimeoutError)
_ENDED = ("SUCCEEDED", "FAILED", "SKIPPED", "CANCELED")
_LONGEST_PAUSE_SECONDS = 15
_NOT_RETRIED = {  # by Argo's retry policy
    "OnError": "whose node shuts down",
    "OnTransientError": "whose node shuts down",
    "OnFailure": "whose pod is deleted",
}


@contextlib.contextmanager
def connect(settings: KubeflowSettings) -> Iterator[kfp.Client]:
    """Yields a KFP client that has reached the server, and turns its failures into WganError."""
    token = os.environ.get(TOKEN_VARIABLE)
    try:
        # Given its default namespace, the client probes the server for 25 s and hides a refusal.
        # So it gets another, which no call uses, and the first call is one that reports.
        client = kfp.Client(settings.host, namespace="named-in-each-call", existing_token=token)
        client.list_experiments(page_size=1, namespace=settings.namespace)
        yield client
    except FAILURES as error:
        raise WganError(explain(error, settings)) from error


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, FAILURES) and not 400 <= (getattr(error, "status", 0) or 0) < 500


patiently = tenacity.Retrying(  # hours of waiting should outlast a restart of the server
    retry=tenacity.retry_if_exception(_may_pass),
    wait=tenacity.wait_exponential(max=15),
    stop=tenacity.stop_after_attempt(12),
    reraise=True,
)


def explain(error: Exception, settings: KubeflowSettings) -> str:
    """Returns a message for a failed call to KFP, with advice where there is some."""
    if not isinstance(error, ApiException):
        return f"Kubeflow does not answer at {settings.host}. Check kubeflow.host."
    token = f"a token that may use the namespace {settings.namespace} in {TOKEN_VARIABLE}"
    if error.status in (401, 403):
        return f"Kubeflow at {settings.host} refused the request ({error.status}). Put {token}."
    advice = ""
    try:
        body = json.loads(error.body)
        detail = body.get("message") or body["error_message"]
        if "error_message" in body and error.status == 400:  # an upload's refusal is worded alike
            advice = f" If you may not be allowed to upload, put {token}."
    except (ValueError, KeyError, TypeError, AttributeError):
        is_plain = (error.headers or {}).get("Content-Type", "").startswith("text/plain")
        detail = error.body if is_plain else error.reason
    if "activeDeadlineSeconds" in str(error.body):
        advice = " Deadlines need KFP 2.17. Upgrade it, or set kubeflow.deadline_minutes=none."
    words = " ".join(str(detail).split())[:300].rstrip(".")
    return f"Kubeflow at {settings.host} answered {error.status}: {words}.{advice}"


def every(list_page: Callable[..., Any], field: str, **arguments: Any) -> list[Any]:
    """Returns the items of all pages of a KFP listing.

    An empty page is None, and need not be the last.
    """
    found: list[Any] = []
    token = ""
    while True:
        page = list_page(page_token=token, page_size=100, **arguments)
        found += getattr(page, field) or []
        if not (token := page.next_page_token):
            return found


def experiment_id(client: kfp.Client, settings: KubeflowSettings) -> str:
    """Returns the id of the configured experiment, which is created if need be."""
    experiment = client.create_experiment(settings.experiment, namespace=settings.namespace)
    return str(experiment.experiment_id)


class Uploaded(NamedTuple):
    """Identifies a package that the KFP server holds."""

    pipeline_id: str
    version_id: str


def upload(client: kfp.Client, name: str, package: bytes, namespace: str) -> Uploaded:
    """Uploads the package as a version of the pipeline `name`, unless it is there already."""
    version_name = f"{name}-{hashlib.sha256(package).hexdigest()[:12]}"
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        file.write(package)
        file.flush()
        # A server for one user ignores the namespace on upload, and lists such pipelines in none.
        scope = namespace if client.get_kfp_healthz().multi_user else None
        pipelines = every(client.list_pipelines, "pipelines", namespace=scope)
        pipeline = next((one for one in pipelines if one.display_name == name), None)
        pipeline = pipeline or client.upload_pipeline(file.name, name, namespace=scope)
        versions = every(
            client.list_pipeline_versions, "pipeline_versions", pipeline_id=pipeline.pipeline_id
        )
        version = next((one for one in versions if one.display_name == version_name), None)
        version = version or client.upload_pipeline_version(
            file.name, version_name, pipeline_id=pipeline.pipeline_id
        )
    return Uploaded(pipeline.pipeline_id, version.pipeline_version_id)


def start(
    client: kfp.Client, settings: KubeflowSettings, name: str, package: Uploaded
) -> dict[str, Any]:
    """Starts a run of an uploaded package, and returns its id, state and URL."""
    experiment = experiment_id(client, settings)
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
    """Waits for the run to end, and returns `run` with its record and final state added.

    The state alone does not tell a blocked model from a blessed one. Raises WganError if the run
    failed for another reason than a block, or if its record cannot be read.
    """
    state = _final_state(client, run["kubeflow_run"])
    record, cause = None, ""
    try:
        record = history.find_kubeflow_run(serving, run["kubeflow_run"])
    except OSError as error:  # the run's own fate matters more
        cause = f" ({error})"
    if record and (state == "SUCCEEDED" or not record.blessed):
        return record.to_dict() | run | {"state": state}
    if state != "SUCCEEDED":
        raise WganError(f"The run ended as {state}. Its steps' logs are at {run['url']}")
    raise WganError(
        f"The run finished, but its verdict cannot be read from {serving.path} on this machine"
        f"{cause}. See {run['url']}"
    )


def _final_state(client: kfp.Client, run_id: str) -> str:
    state, pause = None, 0.25
    while state not in _ENDED:
        time.sleep(pause := min(2 * pause, _LONGEST_PAUSE_SECONDS))
        state, before = patiently(client.get_run, run_id).state, state
        if state not in (before, None, "RUNTIME_STATE_UNSPECIFIED"):
            progress.finish("Run", str(state).lower())
    return str(state)


def warn_of_partial_retries(settings: KubeflowSettings, run_id: str) -> None:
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
        if workflow["status"]["phase"] and policy in _NOT_RETRIED:
            progress.warn(
                f"This cluster does not retry a step {_NOT_RETRIED[policy]}, so a pre-emption may "
                'end a run. See "Retries" in docs/kubeflow.md.'
            )
