"""Finds the images that only go with other images: masks, depth maps and thumbnails."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from components.ingest.index import GREY, Row
from components.ingest.sources.tables import stem
from trainer.common.names import private

WORDS = (
    r"(masks?|seg|segmentation\w*|gt(fine|coarse)?|ground[_ -]?truths?|labels?|labelids"
    r"|annotations?|manual|trimaps?|alpha|mattes?|depth|thumb(nail)?s?)"
)
_MARKED = re.compile(rf"[-_. ]{WORDS}(?P<number>[-_ ]?\d+)?$|^{WORDS}[-_. ]", re.I)
_FOLDER = re.compile(rf"(?:^|/)((?:[^/]*[-_ ])?{WORDS}\d*(?:[-_ ][^/]*)?)/", re.I)
_ANY_WORD = re.compile(WORDS, re.I)
_PHOTO_WORD = re.compile(r"[-_. ](im(g|age)|rgb|sat)$|^im(g|age)[-_. ]", re.I)
_PHOTO_FOLDER = re.compile(r"(?:^|/)(images?|imgs?)/[^/]*$", re.I)
_FEWEST = 0.05  # of the images, for a warning
_FLAT = 0.75  # the least flatness of a mask
_BUSIER = 3  # a photo has this many times the edges of its mask, even a drawing or a scan


def leave_out_masks(rows: list[Row]) -> list[str]:
    """Marks the masks' rows as skipped, in place, and returns warnings of other likely ones.

    A name alone is not enough, since `mask/1.jpg` may be a photograph of a mask.
    """
    images = [row for row in rows if not row.problem]
    groups: dict[str, list[tuple[Row, str]]] = defaultdict(list)
    plain = []
    for row in images:
        if _ANY_WORD.search(row.name) and (mark := _mark(row.name)):
            groups[mark[1]].append((row, mark[0]))
        else:
            plain.append(row)

    masks = _beside_a_photo(plain)
    doubtful: dict[str, str] = {}  # each with a pattern that would leave it out
    photos = [row for row in plain if row.name not in masks]
    partners = _Partners(photos if groups else [])
    for pattern, group in groups.items():
        marked, owns = zip(*group, strict=True)
        if (found := partners.originals(owns)) and _look_like_masks(marked, found):
            masks.update(row.name for row in marked)
        else:
            doubtful |= {row.name: pattern for row, own in group if own in partners.by_stem}
    for position, row in enumerate(rows):
        if row.name in masks and not row.problem:
            rows[position] = Row(row.name, row.label, "a mask of another image", kind="mask")
    return _warning(doubtful or _pngs_beside_jpegs(photos), len(images) - len(masks))


class _Partners:
    """The photos that masks may belong to."""

    def __init__(self, photos: Sequence[Row]) -> None:
        self.by_stem = {_own_stem(row.name): row for row in photos}
        self.by_stem |= {_PHOTO_WORD.sub("", own): row for own, row in self.by_stem.items()}
        self._by_numbers = {_numbers(own): row for own, row in self.by_stem.items()}
        self._by_numbers.pop("", None)
        self._stored = [row for row in photos if _PHOTO_FOLDER.search(row.name)]

    def originals(self, stems: Sequence[str]) -> list[Row]:
        """Those with the same names or numbers, or else those in a folder called `images`."""
        found = (self.by_stem.get(own) or self._by_numbers.get(_numbers(own)) for own in stems)
        named = list(filter(None, found))
        return named if 2 * len(named) >= len(stems) else self._stored


def _own_stem(name: str) -> str:
    return stem(posixpath.basename(name))


def _numbers(own: str) -> str:
    return " ".join(re.findall(r"\d+", own))


def _mark(name: str) -> tuple[str, str] | None:
    """The stem of the image that it would go with, and a pattern for all that are like it."""
    own = _own_stem(name)
    if mark := _MARKED.search(own):
        word = mark[0].removesuffix(mark["number"] or "")
        return own[: mark.start()] + own[mark.end() :], f"*{word}*" if mark.start() else f"{word}*"
    return (own, folder[1]) if (folder := _FOLDER.search(name)) else None


def _look_like_masks(suspects: Sequence[Row], photos: Sequence[Row]) -> bool:
    """Made of flat regions as the photos are not, or grey where they have colour."""
    own, theirs = (median(row.colourfulness for row in some) for some in (suspects, photos))
    return own < GREY < theirs or _are_flatter(suspects, photos)


def _are_flatter(suspects: Sequence[Row], photos: Sequence[Row]) -> bool:
    own, theirs = (median(row.flatness for row in some) for some in (suspects, photos))
    return own >= _FLAT and 1 - theirs > _BUSIER * (1 - own)


def _beside_a_photo(images: Sequence[Row]) -> set[str]:
    """Masks with no telling word: `1.png` or `1_lesion.png` in the folder of `1.jpg`."""
    if not any(row.flatness >= _FLAT for row in images):
        return set()
    photos = {stem(row.name): row for row in images if row.flatness < _FLAT}
    pairs: dict[str, list[tuple[Row, Row]]] = defaultdict(list)  # by the ending that they add
    for row in images:
        for start in {stem(row.name), re.sub(r"[-_.][A-Za-z]+$", "", stem(row.name))}:
            if photos.get(start, row) is not row:
                pairs[row.name[len(start) :]].append((row, photos[start]))
    return {
        row.name
        for some in pairs.values()
        if len(some) >= max(2, _FEWEST * len(images)) and _are_flatter(*zip(*some, strict=True))
        for row, _ in some
    }


def _pngs_beside_jpegs(images: Sequence[Row]) -> dict[str, str]:
    pngs = [row.name for row in images if row.name.endswith(".png")]
    jpegs = {stem(row.name) for row in images if pngs and row.name.endswith((".jpg", ".jpeg"))}
    paired = {name: "*.png" for name in pngs if stem(name) in jpegs}
    return paired if len(paired) >= 0.9 * len(pngs) else {}


def _warning(patterns: dict[str, str], images: int) -> list[str]:
    if not patterns or len(patterns) < _FEWEST * images:
        return []
    commonest = [pattern for pattern, _ in Counter(patterns.values()).most_common(3)]
    return [
        f"Masks or copies of other images seem to make up {len(patterns):,} of the {images:,} "
        f"images, such as {private(min(patterns))}. They are used like the rest. To leave them "
        f"out, set data.exclude: {private(commonest)}."
    ]
