"""One rule for when two labels are the same class, within a collection and between two."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from urllib.parse import unquote

from components.ingest.index import Row
from components.ingest.sources.base import some_of
from trainer.common import progress
from trainer.common.description import in_order, label_key
from trainer.common.errors import InputError

_MOST_NAMED = 12


def join_spellings(rows: list[Row]) -> list[str]:
    """Gives each class its commonest spelling, in the rows' own list. Returns a warning."""
    counts = Counter(row.label for row in rows if row.label)
    spellings: dict[str, list[str]] = defaultdict(list)
    for name in sorted(counts, key=lambda name: (-counts[name], len(name), name.swapcase())):
        spellings[label_key(name)].append(name)
    several = [names for names in spellings.values() if len(names) > 1]
    if not several:
        return []
    for position, row in enumerate(rows):
        if row.label:
            rows[position] = row._replace(label=spellings[label_key(row.label)][0])
    return [
        f"There are several spellings of {len(several):,} of the classes, which are joined: "
        f"{some_of(several[0][1:])} as {several[0][0]}, for one. If they are different classes, "
        "name them differently in more than case."
    ]


def match(
    labels: Iterable[str], classes: Iterable[str], whose: str, may_be_new: bool = False
) -> dict[str, str]:
    """Returns the class that each label means, or raises if some match none.

    `whose` names the labels' owner in messages, as in "the samples'".
    """
    own, known = in_order(set(labels) - {""}), in_order(classes)
    by_key = {label_key(name): name for name in known}
    found = {label: name for label in own if (name := _named(label, by_key))}
    if len(found) == len(own):
        return found
    numbers = [label_key(label) for label in own]
    is_numbered = all(re.fullmatch(r"\d+", one) and int(one) < len(known) for one in numbers)
    # Test images may well be of the classes 0 and 2, where the data has 1 and 2.
    if is_numbered and not (may_be_new and found and len(own) < len(known)):
        found = {label: known[int(number)] for label, number in zip(own, numbers, strict=True)}
        pairs = [f"{label} is {name}" for label, name in found.items()]
        listed = ", ".join(pairs[:_MOST_NAMED]) + ", and so on" * (len(pairs) > _MOST_NAMED)
        progress.warn(f"The numbers in {whose} labels are the data's classes in order: {listed}.")
        return found
    if may_be_new and found:
        return {label: found.get(label, label) for label in own}
    raise InputError(
        f"Some of {whose} labels are none of the data's classes: "
        f"{some_of(set(own) - set(found), _MOST_NAMED)}. The data has "
        f"{some_of(known, _MOST_NAMED)}. Name the classes alike in both, or set data.labels=none "
        "to do without them."
    )


def _named(label: str, by_key: dict[str, str]) -> str | None:
    """`wgan sample` escapes some labels, to make folders' names of them."""
    return by_key.get(label_key(label)) or by_key.get(label_key(unquote(label)))


def relabelled(
    rows: Sequence[Row], path: str, classes: Iterable[str], whose: str, may_be_new: bool = False
) -> list[Row]:
    """Returns the rows of the source at `path`, labelled with another collection's classes."""
    if not (by_key := {label_key(name): name for name in classes}):
        return list(rows)
    if not any(row.label for row in rows):  # a lone folder is no class, until one has its name
        folders = [[path.rstrip("/").rpartition("/")[2], *row.name.split("/")[:-1]] for row in rows]
        used = (one for one, row in zip(folders, rows, strict=True) if not row.problem)
        if len(shared := {one[-1] for one in used}) == 1 and (name := _named(min(shared), by_key)):
            progress.warn(f"All of {whose} images are in one folder, so their class is {name}.")
            return [row._replace(label=name) for row in rows]
        return list(rows)
    labels = (row.label or "" for row in rows if not row.problem)
    meant = match(labels, by_key.values(), whose, may_be_new)
    return [row._replace(label=meant.get(row.label or "", row.label)) for row in rows]
