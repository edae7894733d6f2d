"""Decides which of a table's columns name the images, and which give their classes."""

import ast
import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from components.ingest.sources import base, subjects
from trainer.common.description import is_missing
from trainer.common.names import private

# In order of preference, compared without case, spaces or punctuation.
PATHS = ("path", "filepath", "imagepath", "filename", "file", "uri", "image")
IDS = ("imageid", "imagename", "imgid", "imgname", "img", "idcode", "id", "name")
LABELS = ("label", "labels", "class", "classname", "category", "finelabel", "classid", "target")
_LABEL_WORDS = {"label", "labels", "class", "classes", "category", "categories"}
_SPLIT = re.compile(r"train(ing)?|val(id(ation)?)?|test(ing)?|dev", re.I)
# A column with one of these words in its name keeps the books, measures or describes.
_NEVER_LABELS = re.compile(
    rf"{_SPLIT.pattern}|split|(sub)?set|k?fold|usage|text|caption|prompt|description|comments?"
    r"|notes?|annotat(or|ion)|labell?er|user|author|licen[sc]e|url|time(stamp)?|date|created"
    r"|updated|width|height|size|channels|format|[xy](min|max)|count|score|confidence|unnamed"
    r"|seed|version"
)
_NUMBER = re.compile(r"[-+]?\d*\.?\d+(e[-+]?\d+)?", re.I)
_FLAGS = {
    **dict.fromkeys((1, "true", "yes"), True),
    **dict.fromkeys((0, -1, "false", "no", "", "nan", "na", "n/a"), False),
}
_NO_CLASS = re.compile(r"unlabell?ed", re.I)
_FEW = 20  # rows, in which classes need hardly repeat; and values of a fraction that is a grade
_ROWS_LOOKED_AT = 50
_CORNERS = ("xmin", "ymin", "xmax", "ymax"), ("x1", "y1", "x2", "y2")
_SIZED = ("x", "y", "w", "h"), ("x", "y", "width", "height"), ("left", "top", "width", "height")
_SMALL_BOX = 0.2  # of an image's area
_BOXES = (
    "is a table of boxes, and a box's class is not its image's. To train on the objects, cut "
    "them out into a folder for each class"
)

Column = Sequence[str]


class Table(NamedTuple):
    """What a table says about images: their names, labels and subjects."""

    keys: list[list[str]]  # each column that may name the images, the likeliest first
    labels: list[str]  # one for each row, or none at all
    header: str = ""  # tables with the same one are parts of one table
    column: str = ""  # that the labels were found in, if it is not named as labels are
    doubt: str = ""  # why it gives no labels though it has some, to follow its name
    hint: str = ""  # likewise, if it may have none; said only where nothing else gives classes
    subjects: Sequence[str] = ()  # one for each row, or none at all
    subject_column: str = ""


def find(names: Iterable[str], wanted: Sequence[str]) -> int | None:
    """Returns the index of the first `wanted` column in `names`, ignoring case and punctuation."""
    plain = [re.sub(r"[\W_]", "", name).lower() for name in names]
    return next((plain.index(name) for name in wanted if name in plain), None)


def unnamed(count: int) -> list[str]:
    """Returns stand-in column names for a table without a header."""
    return [f"#{number}" for number in range(1, count + 1)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_file_name(cell: str) -> bool:
    return base.has_image_suffix(cell.strip())


def with_file_names(rows: Sequence[Column]) -> list[int]:
    """Returns the indices of the columns whose first rows mostly hold image file names."""
    top = rows[:_ROWS_LOOKED_AT]
    counts = Counter(at for row in top for at, cell in enumerate(row) if is_file_name(cell))
    return sorted(at for at, count in counts.items() if 2 * count > len(top))


def choose(header: Sequence[str], rows: Sequence[Column], group: str = "auto") -> Table:
    """Picks a table's columns of image names, labels and subjects. `group` is `data.group`."""

    def cells(name: str) -> list[str]:
        at = header.index(name)
        return ["" if is_missing(row[at]) else row[at] for row in rows]

    ids = [n for n in subjects.columns(header, group) if subjects.holds_ids(n, cells(n), group)]
    table = _with_labels(["" if name in ids else name for name in header], rows)
    if table.labels and _are_small_boxes(header, rows):
        table = table._replace(labels=[], doubt=_BOXES)
    if not (ids and subjects.is_used(ids[0], group)):
        return table
    return table._replace(subjects=cells(ids[0]), subject_column=ids[0])


def _are_small_boxes(header: Sequence[str], rows: Sequence[Column]) -> bool:
    """A box that fills much of its image, as around a car or a road sign, gives that its class."""

    def numbers(*names: str) -> np.ndarray | None:
        places = [find(header, [name]) for name in names]
        cells = [[row[at] for at in places if at is not None] for row in rows]
        whole = [row for row in cells if len(row) == len(names) and all(map(is_number, row))]
        return np.array(whole, float).T if whole else None

    if (box := next((one for n in _CORNERS if (one := numbers(*n)) is not None), None)) is not None:
        start, size, image = box[:2], box[2:] - box[:2], numbers("width", "height")
    elif (box := next((one for n in _SIZED if (one := numbers(*n)) is not None), None)) is not None:
        start, size, image = box[:2], box[2:], None
    else:
        return False
    image = 2 * start + size if image is None else image  # as if the box were in the middle
    return bool(np.median(size.prod(0)) < _SMALL_BOX * np.median(image.prod(0)))


def _with_labels(header: Sequence[str], rows: Sequence[Column]) -> Table:
    claims = [find(header, PATHS), *with_file_names(rows), find(header, IDS)]
    key_places = list(dict.fromkeys(at for at in claims if at is not None)) or [0]
    keys = [[row[at].replace("\\", "/").removeprefix("./") for row in rows] for at in key_places]
    table = Table(keys, [], ",".join(header))
    if (label_at := find(header, LABELS)) is not None:
        return _from_column(table, header[label_at], [row[label_at] for row in rows])

    others = {
        name: ["" if is_missing(row[at]) else row[at] for row in rows]
        for at, name in enumerate(header)
        if name and at not in key_places
    }
    flags = {name: cells for name, cells in others.items() if _is_flag(name, cells)}
    raised = [
        [name for name, cells in flags.items() if _flag(cells[at])] for at in range(len(rows))
    ]
    others = {n: cells for n, cells in others.items() if not _keeps_books(n, cells)}
    found = {n: cells for n, cells in others.items() if _repeats(cells, len(others) == 1)}
    found = {n: cells for n, cells in found.items() if _words(n) & _LABEL_WORDS} or found
    is_one_hot = all(len(names) == 1 for names in raised)
    if len(flags) > 1 and (is_one_hot or found.keys() <= flags.keys()):
        return _from_flags(table, raised)
    strays = {name: cell for name, cells in found.items() if (cell := _stray(cells))}
    if strays and len(found) > 1 and found.keys() <= flags.keys() | strays.keys():
        name, cell = min(strays.items())
        return table._replace(doubt=f"has {private(cell[:60])} in '{name}', not 0 or 1")
    if not found:
        hint = (
            f"names the images, but has no classes in {base.some_of(others)}. If one of these "
            "columns holds them, call it 'label'"
        )
        return table._replace(hint=hint * bool(others))
    # A class's name and its number say the same, and the name says it better.
    name = min(found, key=lambda name: all(map(is_number, found[name])))
    kinds = len(set(zip(*found.values(), strict=True)))
    if any(len(set(cells)) != kinds for cells in found.values()):
        return table._replace(
            doubt=f"has several columns that could be the class: {base.some_of(found, 6)}. In "
            "a header row, call the right one 'label'"
        )
    return _from_column(table._replace(column=name), name, found[name])


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def _flag(cell: str) -> bool | None:
    return _FLAGS.get(float(cell) if is_number(cell) else cell.lower())


def _stray(cells: Column) -> str | None:
    """A cell that spoils what is otherwise a column of flags."""
    strays = [cell for cell in cells if _flag(cell) is None]
    return strays[0] if 0 < len(strays) <= len(cells) / 5 else None


def _is_flag(name: str, cells: Column) -> bool:
    """Its name is a class's, which may be any word, so only `is_train` and the like are barred."""
    is_split = name.lower() != "train" and any(map(_SPLIT.fullmatch, _words(name)))
    return not is_split and any(cells) and None not in map(_flag, set(cells))


def may_be_labels(name: str) -> bool:
    """Returns whether a column could hold classes, by its name alone."""
    words = _words(name)
    is_barred = any(map(_NEVER_LABELS.fullmatch, words))
    return bool(words & _LABEL_WORDS) or not is_barred


def _keeps_books(name: str, cells: Column) -> bool:
    return not may_be_labels(name) or all(map(_SPLIT.fullmatch, set(cells) - {""}))


def _repeats(cells: Column, is_alone: bool) -> bool:
    """As classes do. One value throughout is a class only where the table says nothing else."""
    filled = [cell for cell in cells if cell]
    values = set(filled)
    is_measure = any(is_number(one) and float(one) % 1 for one in values)
    if (len(values) == 1 and not is_alone) or (is_measure and (is_alone or len(values) > _FEW)):
        return False
    is_short = len(cells) < _FEW and not all(map(is_number, values))
    return 2 * len(values) <= len(filled) or (is_short and len(values) < len(filled))


def _several(what: str) -> str:
    return f"gives images several labels ({what}). To use classes, keep one for each image"


def _from_flags(table: Table, raised: list[list[str]]) -> Table:
    for key, names in zip(table.keys[0], raised, strict=True):
        if len(names) > 1:
            return table._replace(doubt=_several(f"{private(key)} has {base.some_of(names)}"))
    labels = ["" if not names or _NO_CLASS.fullmatch(names[0]) else names[0] for names in raised]
    return table._replace(labels=labels, column="flags")


def _from_column(table: Table, name: str, cells: Column) -> Table:
    listed = {cell: [] if is_missing(cell) else _as_list(cell) for cell in dict.fromkeys(cells)}
    many = next((cell for cell, items in listed.items() if len(items) > 1), None)
    if many := many or _joined_tags([cell for cell in listed if listed[cell]]):
        return table._replace(doubt=_several(f"'{name}' holds {private(many[:60])}"))
    return table._replace(labels=["".join(listed[cell]) for cell in cells])


def _as_list(cell: str) -> list[str]:
    """A cell such as `["cat"]` or `{"choices": ["cat", "dog"]}`."""
    if cell.startswith(("[", "{")):
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return _leaves(ast.literal_eval(cell))
    return [cell]


def _leaves(value: object) -> list[str]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set):
        return [leaf for one in value for leaf in _leaves(one)]
    return [str(value).strip()]


def _joined_tags(values: Sequence[str]) -> str | None:
    """A value that joins several tags, as `cat dog` does and `golden retriever` does not."""
    alone = set(values)
    for separator in "|;, ":
        split = {one: [tag.strip() for tag in one.split(separator)] for one in values}
        joined = [one for one in values if len(split[one]) > 1]
        tags = Counter(tag for some in split.values() for tag in some)
        are_classes = 2 * sum(alone.issuperset(split[one]) for one in joined) > len(joined)
        are_combined = len(values) > len(tags) and len(set(map(len, split.values()))) > 2
        recur = separator in "|;" and max(tags.values(), default=0) > 1
        if joined and (are_classes or are_combined or recur):
            return joined[0]
    return None
