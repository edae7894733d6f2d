"""Finds the file that a table means by an id: a name without its folder or its suffix."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable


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
