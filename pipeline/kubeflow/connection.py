"""KFP's client, with its failures put into words."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from typing import Any

import kfp
import tenacity
import urllib3
from kfp_server_api import ApiException

from pipeline.kubeflow.settings import KubeflowSettings
from trainer.errors import WganError

TOKEN_VARIABLE = "KFP_TOKEN"
FAILURES = (ApiException, urllib3.exceptions.HTTPError, TimeoutError)


@contextlib.contextmanager
def connect(settings: KubeflowSettings) -> Iterator[kfp.Client]:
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
    words = " ".join(str(detail).split())[:300].rstrip(".")
    return f"Kubeflow at {settings.host} answered {error.status}: {words}.{advice}"


def every(list_page: Callable[..., Any], field: str, **arguments: Any) -> list[Any]:
    """From all pages. An empty page is None, and need not be the last."""
    found: list[Any] = []
    token = ""
    while True:
        page = list_page(page_token=token, page_size=100, **arguments)
        found += getattr(page, field) or []
        if not (token := page.next_page_token):
            return found


def experiment_id(client: kfp.Client, settings: KubeflowSettings) -> str:
    experiment = client.create_experiment(settings.experiment, namespace=settings.namespace)
    return str(experiment.experiment_id)
