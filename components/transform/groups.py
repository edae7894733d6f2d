"""Each image's group, which is the unit of the split and of every standard error.

Images are of one group if they show one subject, are near-duplicates, or are tiles of one image.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from components.ingest.index import Row
from components.settings import DataSettings
from components.transform.near_duplicates.grouping import joined
from trainer.common.errors import InputError
from trainer.common.names import private

# A picture that more subjects share, such as a scan's nearly empty last slice, identifies none.
_MOST_SUBJECTS = 3


def assigned(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows with the `group` of their subjects.

    A duplicate is in the group of the image that is kept.
    """
    showing: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.subject:
            showing[row.picture or row.content_hash].add(row.subject)
    if not showing:
        return list(rows)
    # In the order of a hash that does not decide the split, which would otherwise favour one side.
    names = sorted(set().union(*showing.values()), key=lambda name: _hashed(name)[::-1])
    numbers = {name: number for number, name in enumerate(names)}
    shared = (sorted(map(numbers.__getitem__, some)) for some in showing.values())
    pairs = [(some[0], one) for some in shared if len(some) <= _MOST_SUBJECTS for one in some]
    leaders = joined(np.arange(len(names)), np.array(pairs, int).reshape(-1, 2))
    groups = {name: _hashed(names[leader]) for name, leader in zip(names, leaders, strict=True)}

    def with_group(row: Row) -> Row:
        subject = row.subject or min(showing.get(row.picture or row.content_hash) or [""])
        return row._replace(group=groups[subject]) if subject else row

    return list(map(with_group, rows))


def _hashed(subject: str) -> str:
    return hashlib.sha256(f"subject {subject}".encode(errors="replace")).hexdigest()[:32]


def on_subjects(rows: Sequence[Row], settings: DataSettings) -> list[str]:
    """Returns warnings where only some images have a subject.

    It raises if a stated `data.group` finds none.
    """
    is_stated, found = settings.group not in ("auto", "none"), []
    has_any = any(row.subject for row in rows)
    for is_test, title in ((False, "the images"), (True, "the images in data.holdout")):
        used = [row for row in rows if not row.problem and bool(row.moved_to) == is_test]
        lacking = [row.name for row in used if not row.group]
        if is_stated and lacking and len(lacking) == len(used):
            raise InputError(
                f"data.group finds no subject for any of {title}, such as "
                f"{private(min(lacking))}. Name a column of their table of labels, or give a "
                "regular expression whose first group is the subject in such a path."
            )
        if has_any and lacking:
            found.append(
                f"There is no subject for {len(lacking):,} of {title}, such as "
                f"{private(min(lacking))}. Such an image may be on the other side of the split "
                "from its subject's others."
            )
    return found


def conflicts(rows: Sequence[Row]) -> list[list[Row]]:
    """Returns the files of each picture that has several labels."""
    pictures = {row.content_hash: row.picture for row in rows if row.picture}
    sizes = Counter(pictures.get(row.content_hash, row.content_hash) for row in rows if row.label)
    files: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        picture = pictures.get(row.content_hash, row.content_hash)
        if row.label and picture and sizes[picture] > 1:
            files[picture].append(row)
    return sorted(sorted(some) for some in files.values() if len({r.label for r in some}) > 1)


def on_conflicts(rows: Sequence[Row]) -> list[str]:
    """Returns a warning if any image or its near-duplicates have several labels."""
    if not (found := conflicts(rows)):
        return []
    first = found[0][0]
    other = next(row for row in found[0] if row.label != first.label)
    return [
        f"There are two labels on {len(found):,} of the images or their near-duplicates, such as "
        f"{private(first.name)} ({first.label}) and {private(other.name)} ({other.label}). Of "
        "identical files, the first by name is used. `wgan data --list` shows each conflict."
    ]
