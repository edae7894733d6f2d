"""Files among the images that say what their classes are."""

import contextlib
import posixpath
import re
from typing import Any, NamedTuple

from components.ingest import problems
from components.ingest.sources import base, columns, tables
from components.ingest.sources.columns import Table
from components.io import text
from trainer.common.errors import InputError
from trainer.common.names import private

_LARGEST_OWN_FILE = 1 << 16  # bytes, of a file about one image
_SUBMISSION = re.compile(r"sample.?submission|submission(.?(sample|format|example))?$", re.I)
_CREDITS = re.compile(r"licen[sc]es?|copying|notice|credits|attributions?|authors", re.I)
_SUFFIXES = "|".join(suffix[1:] for suffix in base.IMAGE_SUFFIXES)
_FILE_NAME = re.compile(rf"[\"'>/]([^\"'<>/\\\n]{{1,255}}\.(?:{_SUFFIXES}))[\"'<]", re.I)
_FIRST_WORD = re.compile(r"^([^\s,]*[A-Za-z][^\s,]*\d[^\s,]*)[ \t,]+\S", re.M)  # like a file's name
_FEWEST_NAMED = 4  # images, since a file about one image may name its mask or thumbnail too
_NO_LABELS = "a table without both a path and a label column"


class Found(NamedTuple):
    """The table that a label file gave, if any, and what to say if it is not used."""

    table: Table | None
    problem: str = "labels for files that are not here"  # listed unless the labels are used
    note: str = ""


def is_standard(name: str, table: Table) -> bool:
    """Returns whether the file follows a convention under which its labels outrank folders.

    Those are Hugging Face's, StyleGAN's and WebDataset's.
    """
    is_metadata = tables.stem(posixpath.basename(name)).lower() == "metadata"
    return not table.header or (is_metadata and not table.column)


def read(name: str, content: bytes, group: str = "auto") -> Found | None:
    """Reads a file of labels, or returns None for any other kind of file.

    The table's paths are relative to the file's folder.
    """
    own_name = posixpath.basename(name)
    # Credits often list each image beside its licence or its maker, and neither is a class.
    if problems.stand_in(content) or _CREDITS.fullmatch(tables.stem(own_name)):
        return None
    if tables.is_table(name) or tables.is_list(name, content):
        return _table(name, content, group)
    if name.lower().endswith(".cls") and len(content) <= _LARGEST_OWN_FILE:
        return _of_one_image(own_name, text.decode(content))
    if name.lower().endswith(".json"):
        return _json(name, content, group) or _other_form(content)
    if name.lower().endswith(".txt"):
        return _other_form(content, _FIRST_WORD)
    return _other_form(content) if name.lower().endswith((".xml", ".yaml", ".yml")) else None


def _found(table: Table) -> Found:
    if table.doubt:
        return Found(table, "labels that give an image no single class")
    if any(table.labels):
        return Found(table)
    return Found(table if table.hint or table.subjects else None, _NO_LABELS)


def _table(name: str, content: bytes, group: str) -> Found:
    if _SUBMISSION.search(tables.stem(posixpath.basename(name))):
        return Found(None, "a sample submission, whose labels are made up")
    try:
        return _found(tables.read(name, content, group))
    except tables.NoPathColumn:
        return Found(None, _NO_LABELS)
    except InputError as error:
        note = f"Labels may be lost: {error}".rstrip(".")
        return Found(None, "a table that cannot be read", note)


def _json(name: str, content: bytes, group: str) -> Found | None:
    own_name = posixpath.basename(name)
    is_stylegan = own_name.lower() == "dataset.json"
    try:
        value = tables.parse_json(text.decode(content))
    except (ValueError, RecursionError) as error:
        note = f"Labels may be lost: {private(name)} is not JSON: {error}"
        return Found(None, "not valid JSON", note) if is_stylegan else None
    if is_stylegan and (found := _stylegan(value)):
        return found
    if isinstance(value, dict) and len(content) <= _LARGEST_OWN_FILE:
        at = columns.find(value, (*columns.LABELS, "cls"))
        if at is not None and isinstance(label := list(value.values())[at], str | int):
            return _of_one_image(own_name, str(label))
    table = tables.from_json(value, group)
    return _found(table) if table else None


def _of_one_image(own_name: str, label: str) -> Found:
    return Found(Table([[tables.stem(own_name)]], [label.strip()]))


def _stylegan(fields: Any) -> Found | None:
    with contextlib.suppress(ValueError, TypeError, KeyError):
        pairs = fields["labels"] or []
        if not isinstance(pairs, list) or not all(isinstance(pair, list) for pair in pairs):
            return None
        if any(isinstance(label, list) for _, label in pairs):
            return Found(Table([[]], []), note=base.MANY_LABELS)
        names = [str(name).replace("\\", "/") for name, _ in pairs]
        return Found(Table([names], [str(label) for _, label in pairs]))
    return None


def _other_form(content: bytes, naming: re.Pattern[str] = _FILE_NAME) -> Found | None:
    """A file that names the images but is no table, such as COCO's or CVAT's annotations."""
    names = list(dict.fromkeys(naming.findall(text.decode(content))))
    if len(names) < _FEWEST_NAMED:
        return None
    hint = (
        "names the images, but is not read as a table. If it gives each one class, save it as a "
        "CSV with the columns 'path' and 'label'"
    )
    return Found(Table([names], [], "annotations", hint=hint), "annotations that are not a table")
