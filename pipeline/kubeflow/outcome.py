"""A run's last steps: its verdict in Kubeflow's pages, the alarm, and the word to the webhook.

The first two are apart because a step that fails uploads nothing.
"""

import contextlib
import math
from typing import Any

from components.io import storage
from components.io.privacy import PAGE
from components.registry import failures, history
from components.registry.folder import ServingFolder
from components.registry.history import RECORD
from components.results import RunRecord
from pipeline import webhook
from pipeline.config import Config
from pipeline.kubeflow import cluster_config, handoff
from pipeline.workdir import overlap
from pipeline.workdir.layout import Workdir
from trainer.common import progress
from trainer.common.errors import WganError

_SILENT = "A step ended without a word, as when memory runs out: see its log."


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
    """Logs the run's verdict, and returns it with its text, for `alert`."""
    told = webhook.verdict(record)
    progress.finish("Verdict", told["text"])
    return {"verdict": record.verdict, "text": told["text"]}


def notify(config: Config, kubeflow_run: str, run_id: str, last_error: str) -> str | None:
    """Tells the webhook how the run ended, and returns a warning if it could not be told.

    This is the exit handler. A run that has filed no record has failed, whatever ended it, and that
    failure is recorded here.
    """
    record, serving = None, cluster_config.serving_folder(config)
    minutes, cause = config.kubeflow.deadline_minutes, last_error or _SILENT
    if not (last_error or isinstance(minutes, str)):
        cause += (
            f" Or a pod was still pending or running at the deadline, after {minutes:g} minutes."
        )
    with contextlib.suppress(OSError, WganError):  # the store, or its place, is then the failure
        with contextlib.suppress(FileNotFoundError):
            record = history.load(serving, run_id)
        if not (record := record or history.find_kubeflow_run(serving, kubeflow_run)):
            overlap.check(Workdir(cluster_config.state_folder(config)), config)
            failures.save(serving, run_id, cause, kubeflow_run)
    failure = webhook.failure(config.name, cause, run_id=run_id, kubeflow_run=kubeflow_run)
    return webhook.tell(None, webhook.verdict(record) if record else failure)
