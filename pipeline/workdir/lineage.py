"""`metadata.sqlite`, which holds TFX's lineage and cache. A run can do without what it held."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from typing import Any

from components.io import damage, deletion, storage
from pipeline.workdir import artifacts
from pipeline.workdir.layout import METADATA, Workdir
from trainer.common import progress

FORMAT = 1
MOST_BYTES = 50 << 20  # ML Metadata cannot forget, so a full file makes way for a new one
_SEAL = "metadata.seal.json"
_REMEDY = "The lineage starts anew, and the images are read again."


@contextlib.contextmanager
def opened(workdir: Workdir, root: str) -> Iterator[Any]:
    """Repairs the metadata store, yields its connection config, and seals it afterwards.

    `root` is the folder below which the run's artifacts go.
    """
    from tfx.orchestration.metadata import Metadata, sqlite_metadata_connection_config

    path = workdir / METADATA
    heal(workdir)
    connection = sqlite_metadata_connection_config(path)
    try:
        with Metadata(connection) as metadata:
            _forget_unsound(metadata.store, root)
        _number_after(path, artifacts.last_execution(root))
        yield connection
    finally:
        with contextlib.suppress(OSError):  # a full disk must not hide the run's own result
            storage.write_json(workdir / _SEAL, _seal_of(path))


def heal(workdir: Workdir) -> None:
    """Sets aside a damaged or oversized metadata file, so that a sound one is left, or none."""
    path, seal = workdir / METADATA, _stored_seal(workdir / _SEAL)
    file = storage.stat(path)
    if not (file and file.size):
        if seal:
            progress.warn(f"{path} is {'empty' if file else 'missing'}. {_REMEDY}")
    elif _has_rotted(path, seal) or not _is_consistent(path):
        damage.set_aside(path, _REMEDY)
    elif file.size > MOST_BYTES:
        os.replace(path, workdir / "metadata.previous.sqlite")
    else:
        return
    for left in (workdir / _SEAL, f"{path}-journal"):
        deletion.remove(deletion.by_name(left, r"metadata\.(seal\.json|sqlite-journal)"))


def _seal_of(path: str) -> dict[str, Any]:
    with open(path, "rb") as file:
        changes = int.from_bytes(file.read(28)[24:], "big")  # SQLite counts its transactions here
    sha = damage.content_hash(storage.File(path, 0, 0))
    return {"format": FORMAT, "changes": changes, "sha256": sha}


def _stored_seal(path: str) -> dict[str, Any]:
    try:
        return storage.read_versioned(path, FORMAT)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _has_rotted(path: str, seal: dict[str, Any]) -> bool:
    """Changed, but by no transaction. A killed run or another program may well have made some."""
    now, is_mid_transaction = _seal_of(path), os.path.exists(f"{path}-journal")
    return not is_mid_transaction and now["changes"] == seal.get("changes") and now != seal


def _is_consistent(path: str) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(path)) as database:
            return database.execute("PRAGMA integrity_check(1)").fetchall() == [("ok",)]
    except sqlite3.OperationalError:  # a lock or a full disk, which says nothing about the file
        raise
    except (sqlite3.DatabaseError, UnicodeDecodeError):
        return False


def _forget_unsound(store: Any, root: str) -> None:
    """TFX reuses a live artifact if only its folder exists."""
    sound = artifacts.reusable(root)
    stale = [
        artifact
        for artifact in store.get_artifacts_by_type("Examples")
        if artifact.state == artifact.LIVE
        and artifact.uri.startswith(f"{root}/")
        and artifact.uri not in sound
    ]
    for artifact in stale:
        artifact.state = artifact.DELETED
    store.put_artifacts(stale)


def _number_after(path: str, execution: int) -> None:
    """TFX names an artifact's folder by its execution, and would write into one that exists."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        last = database.execute("SELECT seq FROM sqlite_sequence WHERE name = 'Execution'")
        if (row := last.fetchone()) is None:
            database.execute("INSERT INTO sqlite_sequence VALUES ('Execution', ?)", [execution])
        elif row[0] < execution:
            database.execute(
                "UPDATE sqlite_sequence SET seq = ? WHERE name = 'Execution'", [execution]
            )
