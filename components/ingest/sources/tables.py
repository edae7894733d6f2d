"""Reads a table whose rows name images."""

import csv
import io
import json
import posixpath
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from components.ingest.sources import base, columns
from components.ingest.sources.columns import Table
from components.io import text
from trainer.common.errors import InputError
from trainer.common.names import private

_HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 1 << 20
_DELIMITERS = ",;\t|"
_LISTED_IMAGE = re.compile(rf"^[^\s,;]+({'|'.join(base.IMAGE_SUFFIXES)})[ \t,;]+\S", re.I | re.M)
LIST_HEAD_BYTES = 4096

Cells = tuple[list[str], list[list[str]]]  # a header, and rows as long as it
Tops = dict[str, list[list[str]]]  # the first rows, as each delimiter splits them


class _Start(NamedTuple):
    delimiter: str
    above: int  # rows before the first image's
    header: list[str]


class NoPathColumn(InputError):
    """Raised for a table with no column that names images."""

    def __init__(self, where: str) -> None:
        super().__init__(
            f"{where} has no 'path' column. A manifest needs one, or 'id', and may have 'label'."
        )


def is_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson"))


def is_list(name: str, content: bytes) -> bool:
    """Returns whether a `.txt` file is a table, with lines like `cat/1.jpg 3`, and not a note."""
    if not name.lower().endswith(".txt"):
        return False
    head = text.decode(content[:LIST_HEAD_BYTES])
    return len(_LISTED_IMAGE.findall(head)) >= max(2, head.count("\n") / 2)


def read(path: str, content: bytes, group: str = "auto") -> Table:
    """Parses a delimited or JSON Lines table, and picks its name, label and subject columns."""
    cells = _json_lines if path.lower().endswith(("jsonl", "ndjson")) else _delimited
    path = private(path)
    try:
        return columns.choose(*cells(path, text.decode(content)), group)
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from error


def from_json(value: Any, group: str = "auto") -> Table | None:
    """Returns the table in a JSON value, or None if it names no images.

    It takes records, or a mapping from file names to labels or records, alone or under one key.
    """
    if isinstance(value, dict) and len(value) > 1 and all(map(base.has_image_suffix, value)):
        value = [
            {"path": name} | (one if isinstance(one, dict) else {"label": one})
            for name, one in value.items()
        ]
    if isinstance(value, dict) and len(value) == 1:
        return from_json(next(iter(value.values())), group)
    if not (isinstance(value, list) and all(isinstance(one, dict) for one in value)):
        return None
    header, rows = _records(value)
    return columns.choose(header, rows, group) if columns.with_file_names(rows) else None


def _split(content: str, delimiter: str) -> Iterator[list[str]]:
    lines = io.StringIO(re.sub(" +$", "", content, flags=re.M) if delimiter == " " else content)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _at_known_header(tops: Tops) -> _Start | None:
    found = [
        (columns.find(row, columns.PATHS) is not None and len(row) > 1, len(row), -number, one)
        for one in _DELIMITERS
        for number, row in enumerate(tops[one], 1)
        if columns.find(row, columns.PATHS + columns.IDS) is not None
        if not any(map(columns.is_file_name, row))
    ]
    if not found:
        return None
    *_, above, delimiter = max(found)  # the widest wins over a title that reads "Image"
    return _Start(delimiter, -above, tops[delimiter][-above - 1])


def _at_file_name(tops: Tops) -> _Start | None:
    """The row above the first file's name is the header, if it is wide enough to be one."""
    for delimiter, rows in tops.items():
        at = [n for n, row in enumerate(rows) if row[1:] and any(map(columns.is_file_name, row))]
        if len(at) > 1:
            above = next((row for row in reversed(rows[: at[0]]) if any(row)), [])
            unnamed = columns.unnamed(max(len(rows[number]) for number in at))
            return _Start(delimiter, at[0], above if len(above) >= len(rows[at[0]]) else unnamed)
    return None


def _at_top(tops: Tops) -> _Start | None:
    """For a first column of names without their suffix. A class repeats, and a header does not."""
    delimiter = max(_DELIMITERS, key=lambda one: sum(map(len, tops[one][:1])))
    rows = tops[delimiter]
    if len(rows) < 3 or len(rows[0]) < 2 or not rows[1] or columns.is_number(rows[1][0]):
        return None
    if any(row[1:2] == rows[0][1:2] for row in rows[1:]):
        return _Start(delimiter, 0, columns.unnamed(len(rows[0])))
    return _Start(delimiter, 1, rows[0])


def _delimited(path: str, content: str) -> Cells:
    top = content[:_HEADER_SEARCH_CHARACTERS]
    tops = {one: list(islice(_split(top, one), _HEADER_SEARCH_ROWS)) for one in f"{_DELIMITERS} "}
    if not (start := _at_known_header(tops) or _at_file_name(tops) or _at_top(tops)):
        raise NoPathColumn(path)
    delimiter, above, header = start
    path_at, rows = columns.find(header, columns.PATHS + columns.IDS), []
    for number, row in enumerate(islice(_split(content, delimiter), above, None), above + 1):
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, row {number}, has more cells than the header. Put quotes around a "
                f"value that contains {delimiter!r}."
            )
        if any(cell.strip() for cell in row) and row != header:
            rows.append([cell.strip() for cell in row] + [""] * (len(header) - len(row)))
            if path_at is not None and not rows[-1][path_at]:
                raise InputError(
                    f"{path}, row {number}, has no path. Fill it in or remove the row."
                )
    return [name.strip() for name in header], rows


def _json_lines(path: str, content: str) -> Cells:
    records = []
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        try:
            record = parse_json(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}, is not one JSON object: {error}") from error
        if not isinstance(record, dict) or (
            columns.find(record, columns.PATHS + columns.IDS) is None
            and not any(columns.is_file_name(str(value)) for value in record.values())
        ):
            raise NoPathColumn(f"{path}, line {number},")
        records.append(record)
    return _records(records)


def parse_json(content: str) -> Any:
    return json.loads(content, parse_constant=lambda _: None)  # pandas leaves NaN for none


def _records(records: Sequence[dict[str, Any]]) -> Cells:
    header = list(dict.fromkeys(key for record in records for key in record))
    values = (map(record.get, header) for record in records)
    return header, [["" if one is None else str(one).strip() for one in row] for row in values]


def stem(name: str) -> str:
    return posixpath.splitext(name)[0]
