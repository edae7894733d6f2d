"""A CSV or JSON Lines file that names each image and, optionally, its label."""

import csv
import io
import json
import os
import posixpath
import re
import unicodedata
from collections.abc import Iterable, Iterator

from components import storage, text
from components.ingest import limits
from components.ingest.sources import files
from components.ingest.sources.base import Entry
from components.storage import File
from trainer.errors import InputError

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson")
# In order of preference, compared without case, spaces or punctuation.
_PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "uri", "image")
_LABEL_COLUMNS = ("label", "labels", "class", "classname", "category")
_HEADER_SEARCH_ROWS = 50

Row = tuple[str, str]  # path, label


def _column(names: Iterable[str], wanted: tuple[str, ...]) -> int | None:
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    return next((plain.index(name) for name in wanted if name in plain), None)


def _no_path_column(where: str) -> InputError:
    return InputError(f"{where} has no 'path' column. A manifest needs one, and may have 'label'.")


def _csv_rows(path: str, content: str) -> Iterator[Row]:
    def table(delimiter: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)

    headers = [
        (len(row), -number, delimiter)
        for delimiter in ",;\t|"
        for number, row in zip(range(_HEADER_SEARCH_ROWS), table(delimiter), strict=False)
        if _column(row, _PATH_COLUMNS) is not None
    ]
    if not headers:
        raise _no_path_column(path)
    _, above, delimiter = max(headers)  # the widest wins over a title that reads "Image"
    header, *rows = list(table(delimiter))[-above:]
    path_at, label_at = _column(header, _PATH_COLUMNS), _column(header, _LABEL_COLUMNS)
    assert path_at is not None
    for number, row in enumerate(rows, 2 - above):
        if any(cell.strip() for cell in row[len(header) :]):
            raise InputError(
                f"{path}, row {number}, has more cells than the header. Put quotes around a "
                f"value that contains {delimiter!r}."
            )
        if any(cell.strip() for cell in row) and row != header:
            row += [""] * (len(header) - len(row))
            if not row[path_at].strip():
                raise InputError(
                    f"{path}, row {number}, has no path. Fill it in or remove the row."
                )
            yield row[path_at], "" if label_at is None else row[label_at]


def _json_rows(path: str, content: str) -> Iterator[Row]:
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except ValueError as error:
            raise InputError(f"{path}, line {number}, is not one JSON object: {error}") from error
        path_at = _column(row, _PATH_COLUMNS) if isinstance(row, dict) else None
        if path_at is None:
            raise _no_path_column(f"{path}, line {number},")
        values = ["" if value is None else str(value) for value in row.values()]
        label_at = _column(row, _LABEL_COLUMNS)
        yield values[path_at], "" if label_at is None else values[label_at]


def _entry(folder: str, name: str, remote_files: dict[str, dict[str, File]]) -> Entry:
    name = name.strip().replace("\\", "/").removeprefix("./")
    path = name if storage.is_remote(name) else storage.join(folder, name)
    if not storage.is_remote(path):
        # macOS writes accents as separate characters; editors write them joined.
        spellings = (path, unicodedata.normalize("NFC", path), unicodedata.normalize("NFD", path))
        return files.local_entry(name, next(filter(os.path.exists, spellings), path))
    parent = posixpath.dirname(path)
    if parent not in remote_files:  # one listing per folder, not one request per file
        remote_files[parent] = {file.path: file for file in storage.files_under(parent)}
    file = remote_files[parent].get(path)
    return Entry(name, *file) if file else Entry(name, path, problem="missing file")


def entries(file: File) -> list[Entry]:
    if file.size > limits.MAX_MANIFEST_BYTES:
        raise InputError(f"{file.path} is past the limit of {limits.MAX_MANIFEST_BYTES >> 20} MB.")
    content = text.decode(storage.read(file.path))
    read = _csv_rows if file.path.lower().endswith("sv") else _json_rows
    folder = posixpath.dirname(file.path)
    remote_files: dict[str, dict[str, File]] = {}
    try:
        return [
            _entry(folder, name, remote_files)._replace(label=label.strip())
            for name, label in read(file.path, content)
        ]
    except csv.Error as error:
        raise InputError(f"{file.path} is not valid CSV: {error}") from error
