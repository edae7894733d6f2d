"""The account of every file that ingest saw."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from components.ingest.problems import Kind
from components.ingest.sources.base import Item
from components.io import storage
from trainer.common.names import private

FORMAT = 6  # of the index; each has added columns at the end
GREY = 0.004  # colourfulness of one level in 255: compression noise, not colour
_NOTES_FORMAT = 1
_NOTES = "warnings.json"


class Row(NamedTuple):
    """The index's entry for one file or image: its label and measurements, or why it is skipped."""

    name: str
    label: str | None = None
    problem: str = ""  # why it is skipped
    unreadable: bool = False  # it should have been an image; a stray text file is not unreadable
    chunk: str = ""  # the file that holds its pixels, and its place there
    position: int = 0
    content_hash: str = ""
    width: int = 0
    height: int = 0
    brightness: float = 0  # 0 to 1
    colourfulness: float = 0  # the mean gap between a pixel's channels, 0 to 1
    perceptual_hash: str = ""
    picture: str = ""  # if it has near-duplicates, the content hash of the one that stands for them
    moved_to: str = ""  # its split, if that is not its shard's; see `transform.seen`
    kind: Kind = ""  # of its problem
    flatness: float = 0  # the share of its pixels that equal their neighbour
    lost_on: str | None = None  # if it has transparency, the background that would hide it, or ""
    group: str = ""  # a hash that decides its split; see `transform.groups`
    subject: str = ""  # the patient or the like that it shows
    top: int = 0  # of a tile, its corner in the whole image
    left: int = 0

    @classmethod
    def skipped(cls, item: Item, problem: str, unreadable: bool) -> "Row":
        return cls(item.name, item.label, problem, unreadable, kind=item.kind)


@dataclass(frozen=True)
class Notes:
    """Warnings on the images and on their labels, and what was decided for the collection."""

    images: Sequence[str] = ()
    labels: Sequence[str] = ()  # of no concern to a run that uses none
    ground: str = "white"  # the background that transparency was laid on
    refusal: str = ""  # why its labels cannot be used as they are
    path: str = ""


def compact(cells: list[Any]) -> Row:
    """Builds a Row from JSON cells, interning the labels, problems and chunks that rows share."""
    for at in (1, 2, 4):
        cells[at] = cells[at] and sys.intern(cells[at])
    return Row(*cells)


def save(folder: str, rows: Sequence[Row]) -> None:
    """Writes the rows to the folder's `index.json`."""
    content = {"format": FORMAT, "columns": Row._fields, "rows": rows}
    storage.write(storage.join(folder, "index.json"), json.dumps(content).encode())


def load(folder: str) -> list[Row]:
    """Reads the rows of the folder's `index.json`, in this or an earlier format."""
    stored = storage.read_versioned(storage.join(folder, "index.json"), FORMAT)
    rows = stored["rows"]
    for position, cells in enumerate(rows):
        rows[position] = row = compact(cells)
        # Earlier formats have no kinds. Of skipped files, only a duplicate was ever decoded.
        if stored["format"] < 3 and row.problem and row.content_hash:
            rows[position] = row._replace(kind="duplicate")
    return rows


def save_notes(folder: str, notes: Notes) -> None:
    storage.write_json(storage.join(folder, _NOTES), {"format": _NOTES_FORMAT, **asdict(notes)})


def load_notes(folder: str) -> Notes:
    if not storage.is_file(path := storage.join(folder, _NOTES)):  # the first release kept none
        return Notes()
    stored = storage.read_versioned(path, _NOTES_FORMAT)
    return Notes(**{name: value for name, value in stored.items() if name != "format"})


def commonest_problems(rows: Sequence[Row]) -> str:
    """Describes the three commonest reasons for skipping files, each with an example."""
    counts = Counter(row.problem for row in rows if row.problem)
    examples = {row.problem: row.name for row in reversed(rows)}
    return "; ".join(
        f"{n} × {why} (such as {private(examples[why])})" for why, n in counts.most_common(3)
    )
