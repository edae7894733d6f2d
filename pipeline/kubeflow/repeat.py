"""Spots a night that could only repeat the last one, so that it starts no accelerator."""

from typing import Any

from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord
from pipeline.local import unchanged


def recorded(serving: ServingFolder, origin: dict[str, Any]) -> RunRecord | None:
    """Files the last verdict again as this run's, if it had the same input and baseline."""
    last = next(iter(history.recent(serving, 1)), None)
    if last is None or last.input_key != origin["input_key"]:
        return None
    if any(check.name == "serving" for check in last.failed):
        return None  # it times a process, so another try may pass
    newest = next(serving.ours(), None)
    served = newest.number if newest else None
    if newest and newest.damage():
        return None
    why_not = unchanged.nothing_to_push(serving, last) if last.blessed else None
    if not why_not:
        # Any other blessed model was staged and is so no longer, or meets another baseline.
        stays_out = not last.blessed or last.training.run_key in serving.withdrawn()
        if not (stays_out and served == last.baseline_version):
            return None
        why_not = last.why_not_pushed
    changes = {"kubeflow_run": origin["kubeflow_run"], "baseline_version": served}
    record = last.repeated(origin["run_id"], why_not, last.warnings).model_copy(update=changes)
    history.save(serving, record)
    return record
