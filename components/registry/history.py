"""One small JSON file per run, kept beside the served versions. It is `--json`'s, less names."""

import contextlib
import posixpath
from concurrent.futures import ThreadPoolExecutor

from components.io import privacy, storage
from components.io.buckets import REQUESTS_AT_ONCE
from components.registry.folder import ServingFolder
from components.results import RunRecord
from trainer.common import progress

FORMAT = 1
_RUNS_SEARCHED = 20
RECORD = "run.json"  # its copy in the report's artifact


def write(path: str, record: RunRecord) -> None:
    storage.write_json(path, record.to_dict() | {"format": FORMAT})


def read(path: str) -> RunRecord:
    return RunRecord(**storage.read_versioned(path, FORMAT))


def save(serving: ServingFolder, record: RunRecord) -> None:
    """Stores a run's record in the serving folder, without the names of images."""
    write(_path(serving, record.run_id), RunRecord(**privacy.without_names(record.to_dict())))


def with_names(record: RunRecord) -> RunRecord:
    """Returns the full record from beside the run's report if it is readable, or else this one."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        if not storage.is_remote(record.report):
            return read(storage.join(posixpath.dirname(record.report), RECORD))
    return record


def load(serving: ServingFolder, run_id: str) -> RunRecord:
    return read(_path(serving, run_id))


def run_ids(serving: ServingFolder) -> list[str]:
    """Returns the ids of the recorded runs, oldest first."""
    names = storage.names_under(serving.runs_path)
    return [name[:-5] for name in names if name.endswith(".json") and not name.startswith(".")]


def recent(serving: ServingFolder, count: int) -> list[RunRecord]:
    """Returns the records of the last `count` runs, oldest first."""
    return _sound(serving, run_ids(serving)[-count:])


def find_kubeflow_run(serving: ServingFolder, kubeflow_run: str) -> RunRecord | None:
    """Returns the record of that Kubeflow run, if it is among the recent ones."""
    records = reversed(recent(serving, _RUNS_SEARCHED))
    return next((record for record in records if record.kubeflow_run == kubeflow_run), None)


def since(serving: ServingFolder, run_id: str) -> list[RunRecord]:
    """Returns the records of the runs after that one, oldest first."""
    return _sound(serving, [later for later in run_ids(serving) if later > run_id])


def _sound(serving: ServingFolder, run_ids: list[str]) -> list[RunRecord]:
    def read_one(run_id: str) -> RunRecord | None:
        try:
            return load(serving, run_id)
        except FileNotFoundError:  # pruned since it was listed
            return None
        except (ValueError, KeyError, TypeError):
            progress.warn(f"{_path(serving, run_id)} is damaged, and is left out.")
            return None

    with ThreadPoolExecutor(REQUESTS_AT_ONCE if storage.is_remote(serving.path) else 1) as pool:
        return [record for record in pool.map(read_one, run_ids) if record]


def _path(serving: ServingFolder, run_id: str) -> str:
    return storage.join(serving.runs_path, f"{run_id}.json")
