"""What is served, what else is kept, and how the last runs went."""

from typing import Any

from components.io import privacy, storage
from components.io.text import timestamp
from components.registry import failures, history, policy, rejections, staged
from components.registry.folder import ServingFolder, Version
from components.registry.results import PastRun
from components.results import RunRecord

_OF_A_VERSION = (
    "verdict", "pushed_at", "run_id", "runner", "replaces", "restores", "data_fingerprint",
    "code_version", "approved_by", "approved_at",
)  # fmt: skip
_OF_A_RUN = (
    "run_id", "runner", "kubeflow_run", "verdict", "baseline_version", "pushed_version",
    "why_not_pushed", "code_version", "report", "unchanged", "staged", "grade", "ended_at",
)  # fmt: skip
_METRICS = ("extractor", "samples", "frechet", "floor")


def describe_folder(serving: ServingFolder, runs: int) -> dict[str, Any]:
    """Returns the fields of a `Status` for the serving folder.

    It takes no lock, which a reader may be unable to, and so looks again after a change.
    """
    while True:
        before, found = _places(serving), _look(serving, runs)
        if _places(serving) == before:
            return found


def _places(serving: ServingFolder) -> tuple[list[int], list[int], list[str]]:
    return serving.numbers(), serving.versions(), storage.children(serving.staged_path)


def _look(serving: ServingFolder, runs: int) -> dict[str, Any]:
    served, withdrawn = serving.served(), serving.withdrawn()
    versions = [_version(one, withdrawn) for one in serving.ours() if one.is_servable][::-1]
    rejected = rejections.recent(serving, runs)
    decisions = {one["run_id"]: rejections.described(one) for one in rejected}
    decisions |= {run: f"promoted as {n}" for run, n in staged.promoted_as(serving).items()}
    return {
        "serving": serving.path,
        "served_version": served,
        "model": serving.version_path(served) if served else None,
        "policy": policy.load(serving)._asdict()
        | {"follows_rollback": policy.follows_rollback(serving)},
        "versions": versions,
        "staged": [_staged(one, serving) for one in staged.waiting(serving)],
        "rejected": rejected,
        "runs": last_runs(serving, runs, decisions),
        "warnings": serving.concerns() + staged.concerns(serving),
    }


def _version(version: Version, withdrawn: set[str]) -> dict[str, Any]:
    return {
        "version": version.number,
        "model": version.path,
        "report": _report(version.path),
        "withdrawn": version.identity in withdrawn,
        **_picked(version.manifest, _OF_A_VERSION),
        "metrics": _picked(version.manifest.get("metrics", {}), _METRICS),
    }


def _staged(one: staged.Staged, serving: ServingFolder) -> dict[str, Any]:
    return {
        "run_id": one.run_id,
        "model": one.path,
        "report": _report(one.path),
        "staged_at": one.at,
        "baseline_version": one.manifest.get("replaces"),
        "obstacle": one.obstacle(serving),
        "metrics": _picked(one.manifest.get("metrics", {}), (*_METRICS, "baseline")),
    }


def _report(folder: str) -> str | None:
    return page if storage.is_file(page := storage.join(folder, privacy.PAGE)) else None


def last_runs(
    serving: ServingFolder, count: int, decisions: dict[str | None, str]
) -> list[dict[str, Any]]:
    """Returns summaries of the last `count` runs, failed ones included, oldest first.

    A run that failed after it had filed its verdict counts by that verdict.
    """
    rows = {one.run_id: _failed(one) for one in failures.recent(serving, count)}
    rows |= {one.run_id: _run(one, decisions) for one in history.recent(serving, count)}
    return [
        rows[one] | {"seconds": _seconds(PastRun(**rows[one]))} for one in sorted(rows)[-count:]
    ]


def _seconds(run: PastRun) -> float | None:
    start, end = run.started_at, run.ended_at
    return timestamp(end) - timestamp(start) if start and end else None


def last_with_verdict(serving: ServingFolder) -> PastRun | None:
    """Returns the summary of the last run that reached a verdict, if any."""
    return next((PastRun(**_run(one, {})) for one in history.recent(serving, 1)), None)


def _failed(failure: failures.Failure) -> dict[str, Any]:
    """With the same keys as any other run."""
    usual = dict(PastRun(**failure.to_dict())) | {"metrics": _picked({}, _METRICS)}
    return dict.fromkeys((*_OF_A_RUN, "decision")) | usual


def _run(record: RunRecord, decisions: dict[str | None, str]) -> dict[str, Any]:
    return {
        **{name: getattr(record, name) for name in _OF_A_RUN},
        "decision": record.staged and decisions.get(record.staged),
        "blocked_by": [check.name for check in record.failed],
        "error": None,
        "warning_count": len(record.warnings),
        "data_fingerprint": record.data.fingerprint,
        "metrics": _picked(record.metrics.to_dict(), _METRICS),
    }


def _picked(fields: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    return {name: fields.get(name) for name in names}
