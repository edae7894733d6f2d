"""One small JSON file for each run that ended without a verdict."""

import contextlib

from components.io import privacy, storage
from components.io.text import now
from components.registry.folder import ServingFolder
from components.results import Result
from trainer.common import progress

FORMAT = 1


class Failure(Result):
    """The record of a run that ended without a verdict."""

    run_id: str
    runner: str
    error: str
    ended_at: str
    kubeflow_run: str | None = None


def save(serving: ServingFolder, run_id: str, cause: str, kubeflow_run: str | None = None) -> None:
    """Records a failed run, without the names of images.

    A failed write is ignored, since the store may be what has failed.
    """
    runner = "kubeflow" if kubeflow_run else "local"
    made = Failure(
        run_id=run_id, runner=runner, error=cause, ended_at=now(), kubeflow_run=kubeflow_run
    )
    with contextlib.suppress(OSError):
        stored = privacy.without_names(made.to_dict()) | {"format": FORMAT}
        storage.write_json(storage.join(serving.failures_path, f"{run_id}.json"), stored)


def run_ids(serving: ServingFolder) -> list[str]:
    """Returns the ids of the failed runs, oldest first."""
    names = storage.names_under(serving.failures_path)
    return [name[:-5] for name in names if name.endswith(".json") and not name.startswith(".")]


def recent(serving: ServingFolder, count: int) -> list[Failure]:
    """Returns the last `count` failures, oldest first."""
    found = []
    for run_id in run_ids(serving)[-count:]:
        path = storage.join(serving.failures_path, f"{run_id}.json")
        try:
            found.append(Failure(**storage.read_versioned(path, FORMAT)))
        except FileNotFoundError:  # pruned since it was listed
            continue
        except (ValueError, KeyError, TypeError):
            progress.warn(f"{path} is damaged, and is left out.")
    return found
