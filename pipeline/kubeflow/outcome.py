"""A run's last two steps. One shows the verdict in Kubeflow's pages, and one raises the alarm.

They are two because a step that fails uploads nothing.
"""

import json
import math
import os
import urllib.request
from typing import Any

import tenacity

from components import storage
from components.registry import history
from components.registry.folder import ServingFolder
from components.report import PAGE, RECORD
from components.results import RunRecord
from pipeline.kubeflow import artifact_folder
from trainer import progress
from trainer.errors import WganError

_TOLD = (
    "run_id", "kubeflow_run", "verdict", "pushed_version", "model", "report", "checks", "warnings",
)  # fmt: skip
_TIMEOUT_SECONDS = 10


def results(report: str, metrics: Any, page: Any) -> dict[str, Any]:
    """Fills KFP's Metrics and HTML artifacts, and returns what a webhook is told."""
    content = artifact_folder.load(report)[1]
    record = history.read(storage.join(content, RECORD)).relocated(artifact_folder.lasting_uri)
    name = record.config["name"]
    history.save(ServingFolder(storage.join(record.config["serving"]["path"], name)), record)

    storage.copy(storage.join(content, PAGE), page.path)
    shown = _figures(record) | {f"check_{check.name}": check.value for check in record.checks}
    shown |= {"blessed": record.blessed, "pushed_version": record.pushed_version}
    for key, value in shown.items():
        if value is not None and math.isfinite(value):
            metrics.log_metric(key, float(value))
    return announced(record)


def announced(record: RunRecord) -> dict[str, Any]:
    """Logs the verdict, and returns what a webhook is told."""
    name = record.config["name"]
    text = " ".join([f"{name}: {record.headline}", *(check.message for check in record.failed)])
    progress.finish("Verdict", text)
    figures = _figures(record) | {"extractor": record.metrics.extractor}
    told = {key: value for key, value in record.to_dict().items() if key in _TOLD}
    return {"text": text, "name": name, "metrics": figures, **told}


def _figures(record: RunRecord) -> dict[str, Any]:
    return {k: v for k, v in record.metrics.to_dict().items() if isinstance(v, int | float)}


def alert(verdict: str, webhook: str, fail_when_blocked: bool) -> None:
    told = json.loads(verdict)
    if url := webhook or os.environ.get("WGAN_WEBHOOK"):
        try:
            _post(url, json.dumps(told).encode())
        except Exception as error:  # it changes no verdict, and its address is a secret
            problem = getattr(error, "code", type(error).__name__)
            progress.warn(f"The webhook was not told the verdict ({problem}).")
    if fail_when_blocked and told["verdict"] == "blocked":
        raise WganError(told["text"])


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(), reraise=True)
def _post(url: str, body: bytes) -> None:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
