"""Encoded images in a column of a Parquet file, as Hugging Face publishes them."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from components.ingest.sources import base, subjects
from components.ingest.sources.base import Item, Part, Skipped
from components.ingest.sources.columns import IDS, LABELS, PATHS, find, may_be_labels
from components.io import storage
from components.io.storage import File

_IMAGE_COLUMNS = ("image", "img", "jpg", "png", "content")


@contextlib.contextmanager
def _opened(file: File) -> Iterator[Any]:
    import pyarrow.parquet  # not at the top: listing a source must stay quick

    if int(pyarrow.__version__.split(".")[0]) < 15:  # these would unpickle what a file holds
        import pyarrow_hotfix  # noqa: F401

    with (
        base.reading(file, "Parquet", pyarrow.ArrowException),
        storage.open_binary(file.path) as raw,
    ):
        yield pyarrow.parquet.ParquetFile(raw)


@dataclass(frozen=True)
class RowGroups(Part):
    """A part that reads some row groups of a Parquet file."""

    file: File
    prefix: str
    groups: range
    rows: range
    image: str
    label: str | None
    note: str
    columns: tuple[str, ...]
    group: str = "auto"

    def grouped_by(self, group: str) -> "RowGroups":
        return replace(self, group=group)

    @property
    def count(self) -> int:
        return len(self.rows)

    def items(self) -> Iterator[Item]:
        with _opened(self.file) as table:
            names = _class_names(table.schema_arrow, self.label)
            subject = self._subject_column(table)
            columns = list({self.image, *filter(None, [self.label, subject])})
            batches = table.iter_batches(64, list(self.groups), columns, use_threads=False)
            rows = (row for batch in batches for row in batch.to_pylist())
            for number, row in zip(self.rows, rows, strict=True):
                image, label = (
                    row[self.image],
                    None if self.label == subject else row.get(self.label),
                )
                content = image["bytes"] if isinstance(image, dict) else image
                problem = "" if content else f"no bytes in the column '{self.image}'"
                item = Item(f"{self.prefix}{number:06d}", content or None, problem, "", True)
                if subject and row[subject] is not None:
                    item = item._replace(subject=base.label_text(row[subject]))
                if isinstance(label, list | dict):
                    yield item._replace(note=base.MANY_LABELS)
                else:
                    text = "" if label in (None, -1) else base.label_text(names.get(label, label))
                    yield item._replace(label=text, note=self.note)

    def _subject_column(self, table: Any) -> str | None:
        for name in subjects.columns(self.columns, self.group):
            cells = map(str, table.read([name], use_threads=False)[name].unique().to_pylist())
            if subjects.is_used(name, self.group) and subjects.holds_ids(name, cells, self.group):
                return name
        return None


def _class_names(schema: Any, column: str | None) -> dict[int, str]:
    with contextlib.suppress(KeyError, TypeError, ValueError):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return dict(enumerate(features[column]["names"]))
    return {}


def _label_column(schema: Any) -> str | None:
    """By its name, or else the only one whose classes Hugging Face lists."""
    if (at := find(schema.names, LABELS)) is not None:
        return str(schema.names[at])
    with_classes = [name for name in schema.names if _class_names(schema, name)]
    return with_classes[0] if len(with_classes) == 1 else None


def _doubt(schema: Any) -> str:
    """For a table with no column that is plainly the class."""
    kinds = ("int", "uint", "string", "large_string", "dictionary")
    others = {field.name for field in schema if str(field.type).startswith(kinds)}
    others -= {*subjects.columns(others, "auto")}
    names = [name for name in others if may_be_labels(name) and find([name], PATHS + IDS) is None]
    advice = f"If one of the columns {base.some_of(names, 6)} is the class, call it 'label'"
    return f"Labels may be lost. {advice}" if names else ""


def _holds_files(kind: Any) -> bool:
    if str(kind).startswith("struct"):
        return any(field.name == "bytes" for field in kind)
    return str(kind) in ("binary", "large_binary")


def parts(file: File, prefix: str) -> list[Part]:
    """Finds a Parquet file's image and label columns, and divides its row groups into parts."""
    with _opened(file) as table:
        schema, metadata = table.schema_arrow, table.metadata
    own = base.own_name(file, prefix)
    images = [field.name for field in schema if _holds_files(field.type)]
    if not images:
        return [
            Skipped(own, f"a table with no column of images, only {', '.join(schema.names[:8])}")
        ]
    image = images[find(images, _IMAGE_COLUMNS) or 0]
    label = _label_column(schema)
    note = "" if label else _doubt(schema)

    found: list[Part] = []
    first_group = first_row = row = unpacked = 0
    for end, group in enumerate(map(metadata.row_group, range(metadata.num_row_groups)), 1):
        row, unpacked = row + group.num_rows, unpacked + group.total_byte_size
        if row - first_row >= base.FILES_PER_PART or end == metadata.num_row_groups:
            share = range(first_group, end), range(first_row, row)
            found.append(RowGroups(file, prefix, *share, image, label, note, tuple(schema.names)))
            first_group, first_row = end, row
    base.check_expansion(file.path, file.size, unpacked)
    others = (name for name in images if name != image)
    return found + [Skipped(f"{own}#{name}", "another column of images") for name in others]
