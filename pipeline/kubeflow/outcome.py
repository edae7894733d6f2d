"""A run's last two steps. One shows the verdict in Kubeflow's pages, and one raises the alarm.

They are two because a step that fails uploads nothing.
"""

import json
import math
from typing import Any

from components import storage
from components.registry import history
from components.registry.folder import ServingFolder
from components.report import PAGE, RECORD
from components.results import RunRecord
from pipeline import webhook
from pipeline.kubeflow import artifact_folder
from trainer import progress
from trainer.errors import WganError


def results(report: str, metrics: Any, page: Any) -> dict[str, Any]:
    """Fills KFP's Metrics and HTML artifacts, and returns what a webhook is told."""
    content = artifact_folder.load(report)[1]
    record = history.read(storage.join(content, RECORD)).relocated(artifact_folder.lasting_uri)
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
    """Logs the verdict, and returns what a webhook is told."""
    told = webhook.message(record)
    progress.finish("Verdict", told["text"])
    return told


def alert(verdict: str, url: str, fail_when_blocked: bool) -> None:
    told = json.loads(verdict)
    webhook.tell(url, told)
    if fail_when_blocked and told["verdict"] == "blocked":
        raise WganError(told["text"])
