"""A run's last steps: its verdict in Kubeflow's pages, the alarm, and the word to the webhook.

The first two are apart because a step that fails uploads nothing.
"""

import contextlib
import math
from typing import Any

from components.io import storage
from components.io.privacy import PAGE
from components.registry import history
from components.registry.folder import ServingFolder
from components.registry.history import RECORD
from components.results import RunRecord
from pipeline import webhook
from pipeline.kubeflow import handoff
from trainer.common import progress
from trainer.common.errors import WganError


def results(report: str, metrics: Any, page: Any) -> dict[str, Any]:
    """Fills KFP's Metrics and HTML artifacts, and returns the verdict for `alert`."""
    content = handoff.load(report)[1]
    record = history.read(storage.join(content, RECORD)).relocated(handoff.lasting_uri)
    name = record.config["name"]
    history.save(ServingFolder(storage.join(record.config["serving"]["path"], name)), record)

    storage.copy(storage.join(content, PAGE), page.path)
    shown = webhook.figures(record) | {
        f"check_{check.name}": check.value for check in record.checks
    }
    shown |= {"blessed": record.blessed, "pushed_version": record.pushed_version}
    for key, value in shown.items():
        if value is not None and math.isfinite(value):
            metrics.log_metric(key, float(value))
    return announced(record)


def announced(record: RunRecord) -> dict[str, Any]:
    told = webhook.verdict(record)
    progress.finish("Verdict", told["text"])
    return {"verdict": record.verdict, "text": told["text"]}


def notify(name: str, serving: ServingFolder | None, kubeflow_run: str, last_error: str) -> None:
    """The exit handler. A run that has filed no record has failed, whatever ended it."""
    record = None
    with contextlib.suppress(OSError, WganError):  # an unreadable store is then the failure
        record = serving and history.of_kubeflow_run(serving, kubeflow_run)
    cause = last_error or "A step ended without a word, as when memory runs out. See its log."
    failure = webhook.failure(name, cause, kubeflow_run=kubeflow_run)
    if warning := webhook.tell(None, webhook.verdict(record) if record else failure):
        raise WganError(warning)
