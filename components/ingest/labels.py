"""Decides, once for the collection, where the images' labels and subjects come from."""

import functools
import posixpath
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from components.ingest import label_files, label_matching, layout
from components.ingest.index import Row
from components.ingest.sources import subjects, tables
from components.ingest.sources.base import OWN_LABELS, some_of
from components.ingest.sources.columns import Table
from components.ingest.sources.finder import Finder
from trainer.common.description import is_missing, label_key
from trainer.common.names import private

_MOST_NAMED = 12
_MANY_CLASSES = 20
_UNREAD_TABLES = (".xlsx", ".xls", ".ods", ".numbers", ".parquet")
_ANNOTATIONS = (".txt", ".xml", ".json")


class Labelled(NamedTuple):
    """The rows with their labels, and a summary of where those came from."""

    rows: list[Row]  # without the files of labels that were used
    decided: str
    warnings: list[str]
    refusal: str = ""  # why they cannot be used as they are


class _Stated(NamedTuple):
    """What the files of labels say together."""

    labels: dict[str, str] | None  # by image
    used: set[str]  # the files that gave them
    warnings: list[str]
    hints: list[str]  # warnings for a collection that ends with no classes


def decide(
    rows: list[Row],
    files: Mapping[str, Table],
    origin: str = OWN_LABELS,
    group: str = "auto",
    subject_column: str = "",
) -> Labelled:
    """Gives each row its label and subject, from the source, label files or folders.

    `files` holds what each file of labels says, and `origin` names what gave the rows theirs. The
    rows are replaced in their list.
    """
    names = [row.name for row in rows if row.label is None and not row.problem]
    images = _Images(names if files else [])
    named = {file: images.in_rows(file, files[file]) for file in sorted(files)}
    pattern = subjects.pattern(group)

    def folder_of(name: str) -> str:
        return subjects.in_path(name, pattern)[1]

    folders = layout.infer_layout(Counter(map(folder_of, names)), may_hold_ids=group == "auto")
    stated, used, warnings, hints = _from_files(named, files)
    grouped_by = _give_subjects(rows, named, files, group, folders, subject_column)
    if folders.subjects:
        warnings.append(
            f"The folders {private(some_of(set(folders.subjects.values())))} are taken for "
            "subjects, and those in them for classes. If they are the classes, set data.group=none."
        )
    origin = "the folders" if names else origin
    passed_over = ""
    if used and (folders.classes and stated):
        pairs = {
            (folders.classes.get(folder_of(name), ""), label_key(label))
            for name, label in stated.items()
        }
        agree = len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
        is_standard = 2 * len(stated) > len(names) and any(
            label_files.is_standard(file, files[file]) for file in used
        )
        if not (agree or is_standard):
            passed_over = "labels that differ from the class folders"
            warnings.append(
                f"The class folders are used, but {private(some_of(used))} gives other labels. "
                "To use those, name it as data.path."
            )
        if passed_over or (agree and not (is_standard and all(a.isdigit() for a, _ in pairs))):
            stated = None
    elif used and not all(name.isdigit() for name in folders.classes.values()):
        stated = None  # "no labels" speaks against numbered folders only
    if used and stated is not None:
        origin = some_of(used) if len(used) < 4 else f"{len(used):,} files such as {min(used)}"
        if found_in := {files[file].column for file in used} - {""}:
            origin += f" ({some_of(found_in)})"
        folders = layout.Layout({}, [])

    for position, row in enumerate(rows):
        label = (stated or {}).get(row.name, "") if row.label is None else row.label
        if is_missing(label):  # a folder's name never is
            label = folders.classes.get(folder_of(row.name), "") if row.label is None else ""
        problem = passed_over if passed_over and row.name in used else row.problem
        label = sys.intern(_joined(label).strip())
        rows[position] = row._replace(label=label, problem=problem)
    if used and not passed_over:
        rows = [row for row in rows if row.name not in used]
    if names and not any(row.label for row in rows if not row.problem):
        warnings += hints + _unread_tables(rows)
    warnings += label_matching.join_spellings(rows) + _drop_if_ids(rows)
    said = "; ".join(filter(None, [_said(rows, origin, folders.storage), grouped_by]))
    return Labelled(rows, said, warnings + _unlabelled(rows), folders.doubt)


def _give_subjects(
    rows: list[Row],
    named: Mapping[str, list[list[str]]],
    files: Mapping[str, Table],
    group: str,
    folders: layout.Layout,
    column: str,
) -> str:
    """From the source itself, a table beside the images, or their paths. Says which it was."""
    stated: dict[str, str] = {}
    for file, table in files.items():
        for names, subject in zip(named[file], table.subjects, strict=False):
            stated |= dict.fromkeys(names if subject else (), subject)
            column = column or (table.subject_column if names else "")
    has_column = bool(stated) or any(row.subject for row in rows)
    pattern = None if has_column else subjects.pattern(group)
    for position, row in enumerate(rows):
        in_path, folder = subjects.in_path(row.name, pattern)
        subject = row.subject or stated.get(row.name) or in_path or folders.subjects.get(folder, "")
        if subject and not (row.problem or is_missing(subject)):
            rows[position] = row._replace(subject=sys.intern(label_key(subject)))
    count = len({row.subject for row in rows} - {""})
    if has_column:
        origin = f"the column {column}" if column else "a column"
    else:
        origin = "the folders" if group == "auto" else "data.group's pattern"
    return f"{count:,} subject{'s' * (count > 1)} from {origin}" if count else ""


def _drop_if_ids(rows: list[Row]) -> list[str]:
    """Takes the labels away if most classes have one image. Returns a warning."""
    counts = Counter(row.label for row in rows if row.label and not row.problem)
    lone = [name for name, count in counts.items() if count == 1]
    if len(lone) < _MANY_CLASSES or 2 * len(lone) <= len(counts):
        return []
    rows[:] = [row._replace(label="") for row in rows]
    return [
        f"Labels are not used: {len(lone):,} of the {len(counts):,} classes would have one image, "
        f"such as {private(min(lone))}, so they look like ids. If they name subjects, say so with "
        "data.group. Otherwise give the classes in a manifest's column called 'label'."
    ]


def _joined(text: str) -> str:
    """macOS writes accents as separate characters; editors write them joined."""
    return unicodedata.normalize("NFC", text)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


class _Images:
    """The images that a file of labels may mean."""

    def __init__(self, names: list[str]) -> None:
        self._files: set[str] = set()
        self._by_path: dict[str, list[str]] = defaultdict(list)
        for name in names:  # a TIFF's later pages are NAME#2 and so on
            file = _joined(name.rpartition("#")[0] if name.rpartition("#")[2].isdigit() else name)
            self._files.add(file)
            for path in {file, tables.stem(file)}:
                self._by_path[path].append(name)

    @functools.cached_property
    def _finder(self) -> Finder:
        return Finder(self._files)

    def in_rows(self, file: str, table: Table) -> list[list[str]]:
        """For each row, by the column that names the most images."""
        named = (self._named(file, list(map(_joined, keys)), table) for keys in table.keys)
        return max(named, key=lambda rows: sum(map(bool, rows)))

    def _named(self, file: str, keys: list[str], table: Table) -> list[list[str]]:
        folder = _joined(_folder(file))
        paths = {key: posixpath.normpath(posixpath.join(folder, key)) for key in keys}
        if table.header and not any(path in self._by_path for path in paths.values()):
            found = self._finder.resolve(file, keys)
            return [[n for one in found.get(key, ()) for n in self._by_path[one]] for key in keys]
        return [self._by_path.get(paths.get(key, ""), []) for key in keys]


def _from_files(named: Mapping[str, list[list[str]]], files: Mapping[str, Table]) -> _Stated:
    """`named` holds the images in each row of each file."""
    if not files:
        return _Stated(None, set(), [], [])
    here = {file: files[file] for file in named if any(named[file])}
    # One split of a table with several labels to an image may have one each by chance.
    doubts = {one.header: f"{private(file)} {one.doubt}" for file, one in here.items() if one.doubt}
    warnings = [f"Labels are not used: {doubt}." for doubt in doubts.values()]
    hints = {one.header: f"{private(file)} {one.hint}" for file, one in here.items() if one.hint}
    for file, table in files.items():
        if file not in here and table.header and any(table.labels):
            hints[table.header] = (
                f"{private(file)} has labels for files that are not here, such as "
                f"{private(table.keys[0][0][:100])}"
            )
    lost = [f"Labels may be lost: {hint}." for hint in sorted(hints.values())[:3]]

    stated: dict[str, str] = {}
    torn = set()
    used = {file for file, rows in named.items() if not rows}  # these say that there are none
    for file, table in here.items():
        if table.header in doubts:
            continue
        for row, label in zip(named[file], table.labels, strict=False):
            for name in row if label else ():
                used.add(file)
                if label_key(stated.setdefault(name, label)) != label_key(label):
                    torn.add(name)
    if torn:
        warnings.append(
            f"{len(torn):,} images, such as {private(min(torn))}, get several labels from "
            f"{private(some_of(used))}, and take none of them. If a file is not meant as labels, "
            "leave it out with data.exclude."
        )
    if 2 * len(torn) > len(stated):
        return _Stated(None, set(), warnings, lost)
    return _Stated({name: stated[name] for name in stated.keys() - torn}, used, warnings, lost)


def _unread_tables(rows: list[Row]) -> list[str]:
    found = [r.name for r in rows if r.name.lower().endswith(_UNREAD_TABLES) and not r.kind]
    names = private(some_of(found))
    advice = f"Labels may be lost: {names} is not read. If it has any, save it as CSV."
    return [advice] if found else _unread_annotations(rows)


def _unread_annotations(rows: list[Row]) -> list[str]:
    """A file for each image, as YOLO, Pascal VOC and LabelMe write them."""

    def stem(row: Row) -> str:
        return tables.stem(posixpath.basename(row.name))

    images = {stem(row) for row in rows if not row.problem}
    own = (row for row in rows if row.problem and row.name.lower().endswith(_ANNOTATIONS))
    found = [row.name for row in own if stem(row) in images]
    if 2 * len(found) <= len(images):
        return []
    return [
        f"Labels may be lost: {len(found):,} files such as {private(min(found))} each describe one "
        "image, and are not read. If each gives one class, list them in a CSV with 'path' and "
        "'label'."
    ]


def _said(rows: list[Row], origin: str, storage: list[str]) -> str:
    classes = {row.label for row in rows if row.label and not row.problem}
    if not classes:
        return "no classes" + (f" ({some_of(storage)} only store them)" if storage else "")
    below = f" below {some_of(storage)}" if storage else ""
    count = f"{len(classes):,} class{'es' * (len(classes) > 1)}"
    return f"{count} from {origin}{below}: {some_of(classes, _MOST_NAMED)}"


def _unlabelled(rows: list[Row]) -> list[str]:
    images = sum(not row.problem for row in rows)
    bare = [row.name for row in rows if not (row.problem or row.label)]
    if len(bare) in (0, images):
        return []
    return [
        f"There is no class for {len(bare):,} of the {images:,} images, such as "
        f"{private(min(bare))}. data.exclude leaves such images out, and data.labels: none drops "
        "all labels."
    ]
