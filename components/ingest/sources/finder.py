"""Finds the file that a table means by a bare name, or by a path on another machine."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from urllib.parse import unquote

from components.ingest.sources.tables import stem


def _words(text: str) -> set[str]:
    return set(re.findall("[a-z]+", text.lower()))


class Finder:
    """Matches the names in a table to files, by the ends of their paths."""

    def __init__(self, names: Iterable[str]) -> None:
        self._named: dict[str, list[str]] = defaultdict(list)
        self._folders: set[str] = set()
        for name in names:
            *folders, own = name.split("/")
            self._folders.update(folders)
            for key in {own, stem(own)}:
                self._named[key].append(name)

    def resolve(self, table: str, keys: Iterable[str]) -> dict[str, list[str]]:
        """Returns the files that each key means, less keys that two folders claim equally.

        A folder that is named in the table's own path wins, as `train/` for `train_labels.csv`.
        After that, the folder that holds more of the keys does.
        """
        claims = {key: some for key in set(keys) if (some := self._claims(key))}
        held = Counter(folder for some in claims.values() for folder, _ in some)
        hints = _words(stem(table)) - {"labels", "label"}
        rank = {folder: (len(hints & _words(folder)), count) for folder, count in held.items()}
        found = {}
        for key, some in claims.items():
            best = max(rank[folder] for folder, _ in some)
            winners = [name for folder, name in some if rank[folder] == best]
            if len(set(map(stem, winners))) == 1:
                found[key] = sorted(winners)
        return found

    def _claims(self, key: str) -> list[tuple[str, str]]:
        """The files whose names end as the key does, each after the folder that it leaves out."""
        pieces = key.split("/")
        if pieces[-1] not in self._named:  # in a URL, a path is escaped and may follow `?name=`
            pieces = re.split("[/=]", unquote(key))
        files = self._named.get(pieces[-1], ())
        for start in range(len(pieces)):
            tail = "/" + "".join(f"{folder}/" for folder in pieces[start:-1])
            folders = ((f"/{name}".rpartition("/")[0] + "/", name) for name in files)
            found = [(one.removesuffix(tail), name) for one, name in folders if one.endswith(tail)]
            # `test/1.png` is not `train/1.png`, if both folders are here.
            if found or (start == len(pieces) - 2 and pieces[start] in self._folders):
                return found
        return []
