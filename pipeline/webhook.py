"""Tells a chat service, or any other listener, how a run went."""

import json
import os
import urllib.request
from typing import Any

import tenacity

from components.results import RunRecord
from trainer import progress

_TOLD = (
    "run_id", "kubeflow_run", "verdict", "pushed_version", "model", "report", "checks", "warnings",
)  # fmt: skip
_TIMEOUT_SECONDS = 10


def message(record: RunRecord) -> dict[str, Any]:
    name = record.config["name"]
    sentences = [f"{name}: {record.headline}", *(check.message for check in record.failed)]
    if record.staged:
        sentences.append(f"`wgan promote {record.staged}` serves it.")
    metrics = figures(record) | {"extractor": record.metrics.extractor}
    told = {key: value for key, value in record.to_dict().items() if key in _TOLD}
    text = " ".join(sentences)
    return {"text": text, "name": name, "metrics": metrics, "staged": record.staged, **told}


def figures(record: RunRecord) -> dict[str, Any]:
    return {k: v for k, v in record.metrics.to_dict().items() if isinstance(v, int | float)}


def tell(url: str | None, told: dict[str, Any]) -> None:
    if url := url or os.environ.get("WGAN_WEBHOOK"):
        try:
            _post(url, json.dumps(told).encode())
        except Exception as error:  # it changes no verdict, and its address is a secret
            problem = getattr(error, "code", type(error).__name__)
            progress.warn(f"The webhook was not told the verdict ({problem}).")


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(), reraise=True)
def _post(url: str, body: bytes) -> None:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS).close()
