"""Notices images that only go with other images: masks, depth maps and thumbnails."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from components.ingest.sources.tables import stem

_WORDS = (
    r"(masks?|seg|segmentation\w*|gt|ground[_ -]?truth|labels?|labelids|annotations?|trimaps?"
    r"|alpha|matte|depth|thumb(nail)?s?)"
)
_MARKED = re.compile(rf"[-_. ]{_WORDS}(?P<number>[-_ ]?\d+)?$|^{_WORDS}[-_. ]", re.I)
_FOLDER = re.compile(rf"(?:^|/)((?:[^/]*[-_ ])?{_WORDS})/", re.I)
_ANY_WORD = re.compile(_WORDS, re.I)
_FEWEST = 0.05  # of the images


def warnings(names: Sequence[str]) -> list[str]:
    """`names` are those of all the images that were read."""
    suspects = {name: found for name in names if _ANY_WORD.search(name) and (found := _mark(name))}
    if suspects:
        others = {_own_stem(name) for name in names if name not in suspects}
        others |= {re.sub(r"[-_. ](im(g|age)|rgb|sat)$|^im(g|age)[-_. ]", "", s) for s in others}
        paired = {name: pattern for name, (base, pattern) in suspects.items() if base in others}
    if not (suspects and paired):
        paired = _pngs_beside_jpegs(names)
    if not paired or len(paired) < _FEWEST * len(names):
        return []
    patterns = [pattern for pattern, _ in Counter(paired.values()).most_common(3)]
    return [
        f"{len(paired):,} of the {len(names):,} images look like masks or copies of others, such "
        f"as {min(paired)}, and are used like the rest. To leave them out, set data.exclude: "
        f"{patterns}."
    ]


def _own_stem(name: str) -> str:
    return stem(posixpath.basename(name))


def _mark(name: str) -> tuple[str, str] | None:
    """The stem of the image that it would go with, and a pattern for all that are like it."""
    own = _own_stem(name)
    if mark := _MARKED.search(own):
        pattern = (
            f"*{mark[0].removesuffix(mark['number'] or '')}*" if mark.start() else f"{mark[0]}*"
        )
        return own[: mark.start()] + own[mark.end() :], pattern
    return (own, folder[1]) if (folder := _FOLDER.search(name)) else None


def _pngs_beside_jpegs(names: Sequence[str]) -> dict[str, str]:
    pngs = [name for name in names if name.endswith(".png")]
    jpegs = {stem(name) for name in names if name.endswith((".jpg", ".jpeg"))} if pngs else set()
    paired = {name: "*.png" for name in pngs if stem(name) in jpegs}
    return paired if len(paired) >= 0.9 * len(pngs) else {}
