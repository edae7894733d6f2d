"""The account of every file that ingest saw."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from components import storage
from components.ingest.sources.base import Item

FORMAT = 1


class Row(NamedTuple):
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

    @classmethod
    def skipped(cls, item: Item, problem: str, unreadable: bool) -> "Row":
        return cls(item.name, item.label, problem, unreadable)


def save(folder: str, rows: Sequence[Row]) -> None:
    content = {"format": FORMAT, "columns": Row._fields, "rows": rows}
    storage.write_json(storage.join(folder, "index.json"), content)


def load(folder: str) -> list[Row]:
    content = storage.read_versioned(storage.join(folder, "index.json"), FORMAT)
    return [Row(*row) for row in content["rows"]]


def with_labels(rows: Sequence[Row]) -> list[Row]:
    """Fills in labels from class folders: the first level at which the images' folders differ.

    A few strays beside the class folders stay unlabelled and do not spoil the others' labels.
    """
    folders = [row.name.split("/")[:-1] for row in rows if row.label is None and not row.problem]
    depth, is_labelled = 0, False
    while folders:
        names = Counter(folder[depth] for folder in folders if len(folder) > depth)
        is_labelled = len(names) > 1
        if names.total() < 0.9 * len(folders):
            is_labelled = False
            break
        if is_labelled:
            break
        depth += 1

    def label(row: Row) -> str:
        folder = row.name.split("/")[:-1]
        found = folder[depth] if is_labelled and len(folder) > depth else ""
        return unicodedata.normalize("NFC", found if row.label is None else row.label)

    return [row._replace(label=label(row)) for row in rows]


def commonest_problems(rows: Sequence[Row]) -> str:
    counts = Counter(row.problem for row in rows if row.problem)
    examples = {row.problem: row.name for row in reversed(rows)}
    return "; ".join(f"{n} × {why} (such as {examples[why]})" for why, n in counts.most_common(3))
