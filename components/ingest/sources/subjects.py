"""What `data.group` says names an image's subject: a column, or a part of its path."""

import contextlib
import re
from collections.abc import Iterable

# The coarsest first, since a patient's lesions belong together too.
_KINDS = (
    "patient", "subject", "participant", "person", "individual", "donor", "animal", "case", "study",
    "lesion", "specimen", "slide", "video",
)  # fmt: skip
_ID = "(?:id|uid|instanceuid|no|nr|num|number|name|code)"
_COLUMN = re.compile(rf"({'|'.join(_KINDS)})({_ID})?")
_FOLDER = re.compile(rf"(?:^|/)((?:{'|'.join(_KINDS)}|sub)[-_ ]?{_ID}?[-_ ]?\d[^/]*)(?=/)", re.I)
_MANY = 20  # values, which a column of kinds of lesion would not have


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def columns(names: Iterable[str], group: str) -> list[str]:
    """Returns the columns that may name subjects, the preferred one first."""
    if group == "none":
        return []
    found = {name: one for name in names if (one := _COLUMN.fullmatch(_plain(name)))}
    stated = [name for name in names if group != "auto" and _plain(name) == _plain(group)]
    return [
        *stated,
        *sorted(found.keys() - {*stated}, key=lambda n: (_KINDS.index(found[n][1]), n)),
    ]


def holds_ids(name: str, cells: Iterable[str], group: str) -> bool:
    """Returns whether such a column holds subjects' ids.

    One called `lesion` may instead say of what kind each is.
    """
    found, values = _COLUMN.fullmatch(_plain(name)), set(cells) - {""}
    if not found or found[2] or _plain(name) == _plain(group):
        return True
    return len(values) > _MANY or (len(values) > 2 and all(re.search(r"\d", one) for one in values))


def is_used(name: str, group: str) -> bool:
    """Returns whether that column gives the subjects, and is not merely barred as the class."""
    return group == "auto" or _plain(name) == _plain(group)


def pattern(group: str) -> re.Pattern[str] | None:
    """Returns the regular expression whose first group is the subject in a path, or None."""
    if group == "auto":
        return _FOLDER
    with contextlib.suppress(re.error):
        return found if (found := re.compile(group)).groups else None
    return None


def in_path(name: str, wanted: re.Pattern[str] | None) -> tuple[str, str]:
    """Returns the subject in a path, and the image's folder without the level that names it."""
    found = wanted.search(name) if wanted else None
    *folders, _ = name.split("/")
    if not (found and found[1]):
        return "", "/".join(folders)
    level = name.count("/", 0, found.end(1) - 1)
    return found[1], "/".join(folders[:level] + folders[level + 1 :])
