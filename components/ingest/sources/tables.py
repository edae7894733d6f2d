"""A CSV or JSON Lines file that names each image and, optionally, its label."""

import csv
import io
import json
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from components.io import text
from trainer.common.errors import InputError

# In order of preference, compared without case, spaces or punctuation.
_PATH_COLUMNS = ("path", "filepath", "imagepath", "filename", "file", "uri", "image")
_ID_COLUMNS = ("imageid", "imagename", "imgid", "imgname", "img", "idcode", "id", "name")
LABEL_COLUMNS = (
    "label", "labels", "class", "classname", "category", "finelabel", "classid", "target",
)  # fmt: skip
_NEVER_LABELS = ("split", "set", "subset", "fold", "text", "caption", "prompt")
_HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 1 << 20

Pair = tuple[str, str]  # a path or an id, and a label


class NoPathColumn(InputError):
    pass


def is_table(name: str) -> bool:
    return name.lower().endswith((".csv", ".tsv", ".jsonl", ".ndjson"))


def column(names: Iterable[str], wanted: Sequence[str]) -> int | None:
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    return next((plain.index(name) for name in wanted if name in plain), None)


def read(path: str, content: bytes) -> list[Pair]:
    rows = _csv_rows if path.lower().endswith("sv") else _json_rows
    try:
        return [
            (name.strip().replace("\\", "/").removeprefix("./"), label.strip())
            for name, label in rows(path, text.decode(content))
        ]
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}") from error


def _no_path_column(where: str) -> NoPathColumn:
    return NoPathColumn(
        f"{where} has no 'path' column. A manifest needs one, or 'id', and may have 'label'."
    )


def _table(content: str, delimiter: str) -> Iterator[list[str]]:
    return csv.reader(io.StringIO(content), delimiter=delimiter, skipinitialspace=True)


def _csv_rows(path: str, content: str) -> Iterator[Pair]:
    top = content[:_HEADER_SEARCH_CHARACTERS]
    headers = [
        (column(row, _PATH_COLUMNS) is not None and len(row) > 1, len(row), -number, delimiter)
        for delimiter in ",;\t|"
        for number, row in zip(range(_HEADER_SEARCH_ROWS), _table(top, delimiter), strict=False)
        if column(row, _PATH_COLUMNS + _ID_COLUMNS) is not None
    ]
    if not headers:
        raise _no_path_column(path)
    *_, above, delimiter = max(headers)  # the widest wins over a title that reads "Image"
    header, *rows = list(_table(content, delimiter))[-above:]
    path_at = column(header, _PATH_COLUMNS + _ID_COLUMNS)
    assert path_at is not None
    label_at = column(header, LABEL_COLUMNS)
    if label_at is None:
        label_at = _class_beside_ids(header, rows, path_at)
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


def _class_beside_ids(header: list[str], rows: list[list[str]], id_at: int) -> int | None:
    """Such as `id,breed`: one named column beside the ids, whose values repeat."""
    others = [at for at, name in enumerate(header) if name.strip() and at != id_at]
    if len(others) != 1 or column(header, _PATH_COLUMNS + _NEVER_LABELS) is not None:
        return None
    (at,) = others
    return at if 2 * len({tuple(row[at : at + 1]) for row in rows}) <= len(rows) else None


def _json_rows(path: str, content: str) -> Iterator[Pair]:
    for number, line in enumerate(content.split("\n"), 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line, parse_constant=lambda _: None)  # pandas leaves NaN for none
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}, is not one JSON object: {error}") from error
        path_at = column(row, _PATH_COLUMNS + _ID_COLUMNS) if isinstance(row, dict) else None
        if path_at is None:
            raise _no_path_column(f"{path}, line {number},")
        values = ["" if value is None else str(value) for value in row.values()]
        label_at = column(row, LABEL_COLUMNS)
        yield values[path_at], "" if label_at is None else values[label_at]


def stem(name: str) -> str:
    return posixpath.splitext(name)[0]


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))


def resolve(table: str, ids: Iterable[str], names: Iterable[str]) -> dict[str, str]:
    """By id. An id that two files have an equal claim to is left out.

    A folder that is named in the table's own name wins, as `train/` for `train_labels.csv`.
    After that, the folder that holds more of the ids does.
    """
    wanted = set(ids)
    claims: dict[str, list[tuple[str, str]]] = defaultdict(list)  # the folder, and the file
    for name in names:
        for start in (0, *(slash.end() for slash in re.finditer("/", name))):
            for key in wanted.intersection((name[start:], stem(name[start:]))):
                claims[key].append((name[:start], name))
    held = Counter(folder for some in claims.values() for folder, _ in some)
    hints = _words(stem(table)) - {"labels", "label"}
    rank = {folder: (len(hints & _words(folder)), count) for folder, count in held.items()}
    found = {}
    for key, some in claims.items():
        best = max(rank[folder] for folder, _ in some)
        winners = [name for folder, name in some if rank[folder] == best]
        if len(winners) == 1:
            found[key] = winners[0]
    return found
