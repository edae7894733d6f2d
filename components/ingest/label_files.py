"""Files among the images that say what their classes are."""

import contextlib
import json
import posixpath
from typing import NamedTuple

from components.ingest import problems
from components.ingest.sources import tables
from components.ingest.sources.base import MANY_LABELS
from components.ingest.sources.tables import Pair
from components.io import text
from trainer.common.errors import InputError

_LARGEST_OWN_FILE = 1 << 16  # bytes, of a file about one image


class Found(NamedTuple):
    pairs: list[Pair] | None
    problem: str = "labels for files that are not here"  # listed unless the labels are used
    note: str = ""


def is_standard(name: str) -> bool:
    """By Hugging Face's, StyleGAN's and WebDataset's conventions, these outrank folders."""
    return not tables.is_table(name) or tables.stem(posixpath.basename(name)).lower() == "metadata"


def read(name: str, content: bytes) -> Found | None:
    """None for any other kind of file. The pairs' paths are relative to the file's folder."""
    own_name = posixpath.basename(name)
    if problems.stand_in(content):
        return None
    if tables.is_table(name):
        return _table(name, content)
    if own_name.lower() == "dataset.json":
        return _stylegan(name, content)
    if len(content) > _LARGEST_OWN_FILE:
        return None
    label = None
    if name.lower().endswith(".cls"):
        label = text.decode(content)
    elif name.lower().endswith(".json"):
        with contextlib.suppress(ValueError, AttributeError, RecursionError):
            fields = json.loads(content)
            at = tables.column(fields.keys(), (*tables.LABEL_COLUMNS, "cls"))
            label = None if at is None else list(fields.values())[at]
    is_label = isinstance(label, str | int)
    return Found([(tables.stem(own_name), str(label).strip())]) if is_label else None


def _table(name: str, content: bytes) -> Found:
    if "submission" in posixpath.basename(name).lower():
        return Found(None, "a sample submission, whose labels are made up")
    try:
        pairs = [pair for pair in tables.read(name, content) if pair[1]]
    except tables.NoPathColumn:
        pairs = []
    except InputError as error:
        return Found(
            None, "a table that cannot be read", f"Labels may be lost: {error}".rstrip(".")
        )
    return Found(pairs) if pairs else Found(None, "a table without both a path and a label column")


def _stylegan(file: str, content: bytes) -> Found | None:
    try:
        fields = json.loads(text.decode(content))
    except (ValueError, RecursionError) as error:
        return Found(None, "not valid JSON", f"Labels may be lost: {file} is not JSON: {error}")
    with contextlib.suppress(ValueError, TypeError, KeyError):
        pairs = fields["labels"] or []
        if not isinstance(pairs, list) or not all(isinstance(pair, list) for pair in pairs):
            return None
        if any(isinstance(label, list) for _, label in pairs):
            return Found([], note=MANY_LABELS)
        return Found([(str(name).replace("\\", "/"), str(label)) for name, label in pairs])
    return None
