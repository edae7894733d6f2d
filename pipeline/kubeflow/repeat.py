"""Spots a night that could only repeat the last one, so that it starts no accelerator."""

from typing import Any

from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord


def recorded(serving: ServingFolder, origin: dict[str, Any]) -> RunRecord | None:
    """Files the last verdict again as this run's, if it had the same input and baseline."""
    last = next(iter(history.recent(serving, 1)), None)
    if last is None or last.input_key != origin["input_key"]:
        return None
    if any(check.name == "serving" for check in last.failed):
        return None  # it times a process, so another try may pass
    newest = next(serving.ours(), None)
    served = newest.number if newest else None
    if served != (last.pushed_version or last.baseline_version) or (newest and newest.damage()):
        return None
    changes = {"kubeflow_run": origin["kubeflow_run"], "baseline_version": served}
    if not last.pushed_version:
        changes["why_not_pushed"] = last.why_not_pushed
    record = last.repeated(origin["run_id"], served or 0, last.warnings).model_copy(update=changes)
    history.save(serving, record)
    return record
