"""Decides, once for the collection, where the images' labels come from."""

import posixpath
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from components.ingest import label_files, layout
from components.ingest.index import Row
from components.ingest.sources import tables
from components.ingest.sources.tables import Pair

_MOST_NAMED = 12


class Labelled(NamedTuple):
    rows: list[Row]  # without the files of labels that were used
    decided: str
    warnings: list[str]


def decide(rows: list[Row], files: Mapping[str, Sequence[Pair]]) -> Labelled:
    """`files` holds what each file of labels says. The rows are replaced in their list."""
    names = [row.name for row in rows if row.label is None and not row.problem]
    folders = layout.of(Counter(map(_folder, names)))
    stated, used, warnings = _from_files(names, files)
    origin = "the folders" if names else "the source"
    passed_over = ""
    if used and (folders.classes and stated):
        pairs = {(folders.classes.get(_folder(name), ""), label) for name, label in stated.items()}
        agree = len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
        is_standard = any(map(label_files.is_standard, used)) and 2 * len(stated) > len(names)
        if not (agree or is_standard):
            passed_over = "labels that differ from the class folders"
            warnings.append(
                f"The class folders are used, but {some_of(used)} gives other labels. To use "
                "those, name it as data.path."
            )
        if passed_over or (agree and not (is_standard and all(a.isdigit() for a, _ in pairs))):
            stated = None
    elif used and not all(name.isdigit() for name in folders.classes.values()):
        stated = None  # "no labels" speaks against numbered folders only
    if used and stated is not None:
        origin = some_of(used) if len(used) < 4 else f"{len(used):,} files such as {min(used)}"
        folders = layout.Layout({}, [])

    for position, row in enumerate(rows):
        label = row.label
        if label is None:
            label = (stated or {}).get(row.name) or folders.classes.get(_folder(row.name), "")
        problem = passed_over if passed_over and row.name in used else row.problem
        label = sys.intern(_joined(label))
        rows[position] = row._replace(label=label, problem=problem)
    if used and not passed_over:
        rows = [row for row in rows if row.name not in used]
    return Labelled(rows, _said(rows, origin, folders.storage), warnings + _unlabelled(rows))


def _joined(text: str) -> str:
    """macOS writes accents as separate characters; editors write them joined."""
    return unicodedata.normalize("NFC", text)


def _folder(name: str) -> str:
    return name.rpartition("/")[0]


def _from_files(
    names: list[str], files: Mapping[str, Sequence[Pair]]
) -> tuple[dict[str, str] | None, set[str], list[str]]:
    """Each image's label, the files that gave them, and warnings."""
    if not files:
        return None, set(), []
    by_path: dict[str, list[str]] = defaultdict(list)
    for name in names:  # a TIFF's later pages are NAME#2 and so on
        file = _joined(name.rpartition("#")[0] if name.rpartition("#")[2].isdigit() else name)
        for path in {file, tables.stem(file)}:
            by_path[path].append(name)
    stated: dict[str, str] = {}
    used, torn = set(), set()
    for file, pairs in files.items():
        folder, pairs = _joined(_folder(file)), [(_joined(key), label) for key, label in pairs]
        paths = {key: posixpath.normpath(posixpath.join(folder, key)) for key, _ in pairs}
        if tables.is_table(file) and not any(path in by_path for path in paths.values()):
            paths = tables.resolve(file, paths, map(_joined, names))
        for key, label in pairs:
            for name in by_path.get(paths.get(key, ""), ()):
                used.add(file)
                if stated.setdefault(name, label) != label:
                    torn.add(name)
        if not pairs:  # it says that there are none
            used.add(file)
    if not torn:
        return stated, used, []
    warning = (
        f"{len(torn):,} images, such as {min(torn)}, get several labels from {some_of(used)}, and "
        "take none of them. If a file is not meant as labels, leave it out with data.exclude."
    )
    if 2 * len(torn) > len(stated):
        return None, set(), [warning]
    return {name: label for name, label in stated.items() if name not in torn}, used, [warning]


def some_of(names: Iterable[str], most: int = 3) -> str:
    ordered = sorted(names)
    rest = f" and {len(ordered) - most:,} more" if len(ordered) > most else ""
    return ", ".join(name[:60] for name in ordered[:most]) + rest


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
        f"{len(bare):,} of the {images:,} images have no class, such as {min(bare)}. "
        "data.exclude leaves them out, and data.labels: none drops all labels."
    ]
