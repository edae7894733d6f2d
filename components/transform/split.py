"""Decides which images are used, and which of those are held out."""

from collections import Counter
from collections.abc import Sequence

from components.ingest.index import Row
from components.settings import MIN_HELD_OUT, MIN_TRAINING, DataSettings
from trainer.common.errors import InputError
from trainer.common.names import private

TRAIN, HELD_OUT = "train", "eval"  # TFX's names
OWN_TESTS = "the images in data.holdout"  # in place of a rule
_FEW_DUPLICATES = 10
_HANDFUL = 50  # images; smaller classes are uneven by chance
_FAR_FROM_EVEN = 5  # times as many images in one class as in another


def rule(holdout: float) -> str:
    """Of `split_of`, and must change with it. Near copies and earlier models overrule it."""
    return f"pixel hash 1, holdout {holdout:g}"


def split_of(content_hash: str, holdout: float) -> str:
    return HELD_OUT if int(content_hash[:12], 16) < holdout * 16**12 else TRAIN


def side(row: Row) -> str:
    """Of a transformed image."""
    return row.moved_to or (TRAIN if row.chunk.startswith(f"Split-{TRAIN}/") else HELD_OUT)


def picture(row: Row) -> str:
    """The same for an image, its near copies and its tiles."""
    return row.cut_from or row.group or row.content_hash


def distinct(rows: Sequence[Row]) -> list[Row]:
    """One of each image's near copies, whatever their names and order."""
    chosen: dict[str, str] = {}
    for row in rows:
        if row.group:
            chosen[row.group] = min(row.content_hash, chosen.get(row.group, row.content_hash))
    return [row for row in rows if not row.group or chosen[row.group] == row.content_hash]


def near_copies(rows: Sequence[Row]) -> list[str]:
    """A warning, if there are any."""
    sizes = Counter(row.group for row in rows if row.group and not row.problem)
    if not (copies := [row for row in rows if sizes[row.group] > 1 and not row.problem]):
        return []
    groups = len({row.group for row in copies})
    group = min(copies).group
    first, second, *_ = sorted(row.name for row in copies if row.group == group)
    used = sum(not row.problem for row in rows)
    return [
        f"{len(copies) - groups:,} of the {used:,} images are near copies of others, such as "
        f"{private(first)} and {private(second)}, so there are only "
        f"{used - len(copies) + groups:,} different pictures. A picture's "
        "copies stay on one side of the split."
    ]


def mark_duplicates(rows: Sequence[Row]) -> list[Row]:
    """Of equal images the first by name is kept, and the others are skipped."""
    first: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: (bool(row.problem), not row.moved_to, row.name)):
        first.setdefault(row.content_hash, row)
    return [
        row
        if row.problem or first[row.content_hash] is row
        else row._replace(problem=f"duplicate of {first[row.content_hash].name}", kind="duplicate")
        for row in rows
    ]


def require_variety(rows: Sequence[Row]) -> None:
    """Most of a collection is never duplicates by design, so it was misread or miscopied."""
    repeats = [row for row in rows if row.kind == "duplicate"]
    images = len(repeats) + sum(not row.problem for row in rows)
    if len(repeats) < _FEW_DUPLICATES or 2 * len(repeats) <= images:
        return
    ((commonest, count),) = Counter(row.content_hash for row in repeats).most_common(1)
    example = min(row for row in repeats if row.content_hash == commonest)
    if example.flatness == 1:
        cause = (
            "They are blank. If they are arrays or have more than 8 bits, set data.range to the "
            "values that mean black and white; otherwise check what wrote them"
        )
    elif 2 * count > len(repeats):
        cause = "They are one picture, as a failed download or a frozen camera leaves. Remove them"
    else:
        cause = "The source seems to hold copies of itself. Name one, or set data.exclude"
    raise InputError(
        f"{len(repeats):,} of the {images:,} images are duplicates, such as "
        f"{private(f'{example.name}, a {example.problem}')}. {cause}."
    )


def two_labels(rows: Sequence[Row]) -> list[str]:
    """A warning, if any duplicate has another label than the image that is kept."""
    repeats = [row for row in rows if row.label and row.kind == "duplicate"]
    hashes = {row.content_hash for row in repeats}
    kept = {row.content_hash: row for row in rows if row.content_hash in hashes and not row.problem}
    torn = [row for row in repeats if kept.get(row.content_hash, row).label not in ("", row.label)]
    if not torn:
        return []
    other = min(torn)
    first = kept[other.content_hash]
    return [
        f"There are two labels on {len({row.content_hash for row in torn}):,} of the images, such "
        f"as {private(first.name)} ({first.label}) and {private(other.name)} ({other.label}). The "
        "first by name is used. Remove the wrong one, or leave it out with data.exclude."
    ]


def uneven_classes(counts: dict[str, int]) -> list[str]:
    """A warning, if they are far from even."""
    ranked = Counter(counts).most_common()
    if not ranked or ranked[0][1] < max(_FAR_FROM_EVEN * ranked[-1][1], _HANDFUL):
        return []
    (commonest, most), (rarest, least) = ranked[0], ranked[-1]
    return [
        f"The classes are far from even: {commonest} has {most:,} images and {rarest} has "
        f"{least:,}. Only a conditional model sees rare classes more often (train.balance)."
    ]


def require_enough(settings: DataSettings, training: int, held_out: int) -> None:
    if training < MIN_TRAINING or held_out < MIN_HELD_OUT:
        raise InputError(
            f"Too little data: {settings.path} gives {training:,} training and {held_out:,} "
            f"held-out images, and a run needs {MIN_TRAINING} and {MIN_HELD_OUT}. Add images "
            "(1,000 are enough at the default data.holdout), or change data.holdout. Near "
            "copies count once."
        )
