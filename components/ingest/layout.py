"""Tells the folders that are classes from those that only store: splits, parts, masks and so on."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from components.ingest import companions
from components.ingest.sources import containers
from components.ingest.sources.base import some_of
from trainer.common.names import private

_SPLIT = re.compile(
    r"(train(ing|val)?|val(id(ation)?)?|test(ing)?|eval(uation)?|dev|holdout|extra|pred|unlabell?ed)"
    r"(set|data|images|a|b)?"
)
# With a number, these name a part of a collection.
_PART_WORDS = {
    "part", "batch", "shard", "chunk", "fold", "split", "subset", "vol", "volume", "images",
    "photos", "export", "takeout", "download", "upload", "archive", "folder", "disk", "dvd",
    "cam", "camera", "dcim",
}  # fmt: skip
_FILLERS = _PART_WORDS | {"set", "data", "dataset", "image", "img", "imgs", "public", "private"}
# As a folder's whole name, these say nothing of a class.
_HOLDERS = re.compile(r"(jpeg)?images?|imgs?|photos|inputs?|originals|rgb", re.I)
_INBOXES = {"dcim", "upload", "uploads"}  # a program numbers the folders in these
_COMPANIONS = re.compile(rf"(.*[-_ ])?{companions.WORDS}\d*", re.I)
# As cameras and importers fill them: `100CANON`, or a day's pictures.
_BY_CAMERA = re.compile(r"[1-9]\d\d(?P<maker>(?!\d{5})[0-9A-Z_]{5})")
_BY_DAY = re.compile(r"(19|20)\d\d([-_. ]?)(0\d|1[0-2])\2[0-3]\d")
_NO_CLASSES = (_SPLIT, _HOLDERS, _COMPANIONS)
_CLASS_WORDS = {"class", "label", "category", "digit"}
_SHARD_NUMBER = re.compile(r"(?<!\d)(\d{1,6})(-of-\d+)?(\.[a-z]\w*)+$", re.I)
_MOST = 0.9  # a few strays beside the class folders do not spoil the others' labels
_FEWEST_LABELLED = 0.1  # below splits, of which some may have no classes

Folders = dict[str, list[str]]  # each folder, and the levels of it that are still to be read


class Layout(NamedTuple):
    """What a collection's folders mean: classes, subjects or mere storage."""

    classes: dict[str, str]  # by folder
    storage: list[str]  # the names that were passed over
    subjects: Mapping[str, str] = {}  # by folder, where a level above the classes holds ids
    doubt: str = ""  # why the classes may be others, with the choices


def infer_layout(images: Mapping[str, int], may_hold_ids: bool = True) -> Layout:
    """Works out which folders are classes, from the number of images in each.

    Classes are the first level that differs and is neither storage nor subjects.
    """
    subjects: dict[str, str] = {}
    rest = {folder: folder.split("/") if folder else [] for folder in images}
    storage: list[str] = []
    above = ""  # the last folder that all the rest have in common
    while rest:
        names: Counter[str] = Counter()
        for folder, levels in rest.items():
            names.update(dict.fromkeys(levels[:1], images[folder]))
        here = sum(images[folder] for folder in rest)
        if names.total() < _MOST * here or here < _FEWEST_LABELLED * sum(images.values()):
            break
        if len(names) == 1:
            (above,) = names
            rest = {folder: levels[1:] for folder, levels in rest.items()}
        elif stored := _filled_in_turn(names, above) or _storage(
            names, {levels[0] for levels in rest.values() if levels[1:]}
        ):
            storage, above = storage + stored, ""
            rest = _below(rest, stored)
        elif may_hold_ids and not subjects and _are_ids_above_classes(rest, names):
            subjects = {folder: levels[0] for folder, levels in rest.items() if levels}
            rest = {folder: levels[1:] for folder, levels in rest.items()}
        else:
            classes = {folder: levels[0] for folder, levels in rest.items() if levels}
            return Layout(classes, storage, subjects, _wrapper_doubt(rest, names))
    return Layout({}, storage, subjects)


def _inside(rest: Folders) -> dict[str, set[str]]:
    """For each folder of this level, the names of those in it that could be classes."""
    inside: dict[str, set[str]] = defaultdict(set)
    for levels in rest.values():
        if levels[1:] and not any(one.fullmatch(levels[1].lower()) for one in _NO_CLASSES):
            inside[levels[0]].add(levels[1])
    return inside


def _are_ids_above_classes(rest: Folders, names: Counter[str]) -> bool:
    """Many numbered folders hold the same few, as each patient's holds `0` and `1`."""
    inside = _inside(rest)
    below = set().union(*inside.values())
    are_ids = all(re.search(r"\d", name) and not _words(name) & _CLASS_WORDS for name in names)
    are_counted = set(names) == set(map(str, range(len(names))))  # as classes are, from 0
    is_crossed = len(inside) >= _MOST * len(names) and 2 <= len(below) <= len(names) / 3
    return are_ids and is_crossed and not are_counted


def _wrapper_doubt(rest: Folders, names: Counter[str]) -> str:
    """One class holds nearly everything, and alone has folders of its own."""
    ((largest, count),), inside = names.most_common(1), _inside(rest)
    if count < _MOST * names.total() or inside.keys() != {largest} or len(inside[largest]) < 2:
        return ""
    return (
        f"The classes are either {private(some_of(names))}, of which {private(largest)} holds "
        f"{count / names.total():.0%} of the images, or the folders in that one: "
        f"{private(some_of(inside[largest]))}. For those, name that folder as data.path, or leave "
        "the others out with data.exclude. Otherwise list the images in a manifest, or set "
        "data.labels=none."
    )


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", containers.ARCHIVE.sub("", name).lower()))


def _storage(names: Counter[str], parents: set[str]) -> list[str]:
    words = {name: _words(name) for name in names}
    shared = set.intersection(*words.values())
    numbered = [words[name] for name in names if re.search(r"\d", name)]

    def is_storage(name: str) -> bool:
        if words[name] & _CLASS_WORDS:
            return False
        if _HOLDERS.fullmatch(name):
            return True
        own = {word for word in words[name] if _SPLIT.fullmatch(word)} - shared
        # The first of `Export`, `Export 2` and `Export 3` has no number.
        is_numbered = words[name] in numbered and (
            words[name] & _PART_WORDS or any(map(_SPLIT.fullmatch, words[name]))
        )
        return bool(own or is_numbered) and words[name] <= own | shared | _FILLERS

    shards = {
        name: number[1]
        for name in names
        if (number := _SHARD_NUMBER.search(name)) and containers.opener(name)
        if not words[name] & _CLASS_WORDS
    }
    are_shards = len(set(shards.values())) > 1
    found = sorted(name for name in names if is_storage(name) or (are_shards and name in shards))
    if found:  # `mask` may be a class, but not beside `images` or `train`
        found += [name for name in names if name not in found and _COMPANIONS.fullmatch(name)]
    # A class may be called `train`, but then it has neither folders nor another split beside it.
    is_level = len(found) > 1 or bool(parents.intersection(found))
    return found if is_level and sum(names[name] for name in found) >= _MOST * names.total() else []


def _filled_in_turn(names: Counter[str], above: str) -> list[str]:
    """All of these folders, if a camera or a program opened each when the last was done with."""
    makers = {
        found and re.sub(r"\d", "", found["maker"]) for found in map(_BY_CAMERA.fullmatch, names)
    }
    is_camera = len(makers) == 1 and None not in makers
    is_inbox = above.lower() in _INBOXES and all(name[:1].isdigit() for name in names)
    is_filled = is_camera or is_inbox or all(map(_BY_DAY.fullmatch, names))
    return sorted(names) if is_filled or _are_thousands(names) else []


def _are_thousands(names: Counter[str]) -> bool:
    """As StyleGAN's tools and FFHQ fill them. Classes may be numbered so too, but vary in size."""
    counts = [names[name] for name in sorted(names)]
    is_filled = max(counts) <= 1000 and min(counts[:-1]) >= 990
    return is_filled and all(re.fullmatch(r"\d{5,}", name) for name in names)


def _below(rest: Folders, stored: list[str]) -> Folders:
    """Also passes over a lone wrapper, as in `train/train/` or `val/images/`."""
    inside: dict[str, Folders] = {name: {} for name in stored}
    for folder, levels in rest.items():
        if levels[1:] and levels[0] in inside and not _COMPANIONS.fullmatch(levels[0]):
            inside[levels[0]][folder] = levels[1:]
    below: Folders = {}
    for name, some in inside.items():
        children = {levels[0] for levels in some.values()}
        words = set().union(*map(_words, children))
        is_wrapper = len(children) == 1 and bool(words) and words <= _words(name) | _FILLERS
        below |= {f: levels[is_wrapper:] for f, levels in some.items() if levels[is_wrapper:]}
    return below
