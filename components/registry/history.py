"""One small JSON file per run, kept beside the served versions. It is what `--json` prints."""

from components import storage
from components.registry.folder import ServingFolder
from components.results import RunRecord
from trainer import progress

FORMAT = 1


def write(path: str, record: RunRecord) -> None:
    storage.write_json(path, record.to_dict() | {"format": FORMAT})


def read(path: str) -> RunRecord:
    return RunRecord(**storage.read_versioned(path, FORMAT))


def save(serving: ServingFolder, record: RunRecord) -> None:
    write(_path(serving, record.run_id), record)


def load(serving: ServingFolder, run_id: str) -> RunRecord:
    return read(_path(serving, run_id))


def recent(serving: ServingFolder, count: int) -> list[RunRecord]:
    """Oldest first."""
    names = storage.names_under(serving.runs_path)
    run_ids = [name.removesuffix(".json") for name in names if name.endswith(".json")]
    records = []
    for run_id in [run_id for run_id in run_ids if not run_id.startswith(".")][-count:]:
        try:
            records.append(load(serving, run_id))
        except (ValueError, KeyError, TypeError):
            progress.warn(f"{_path(serving, run_id)} is damaged, and is left out.")
    return records


def _path(serving: ServingFolder, run_id: str) -> str:
    return storage.join(serving.runs_path, f"{run_id}.json")
