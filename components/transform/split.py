"""Decides which images are used, and which of those are held out."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence

from components.ingest.index import Row
from components.ingest.sources.base import some_of
from components.settings import MIN_HELD_OUT, MIN_TRAINING, DataSettings
from trainer.common.errors import InputError
from trainer.common.names import private

TRAIN, HELD_OUT = "train", "eval"  # TFX's names
_SIDES = TRAIN, HELD_OUT
_ENOUGH_GROUPS = 10  # held out, for a standard error that means much
OWN_TESTS = "the images in data.holdout"  # in place of a rule
_FEW_DUPLICATES = 10
_HANDFUL = 50  # images; smaller classes are uneven by chance
_FAR_FROM_EVEN = 5  # times as many images in one class as in another


def rule(holdout: float) -> str:
    """Returns the text that identifies the rule in `split_of`, and must change with it.

    Groups and earlier models overrule that rule.
    """
    return f"pixel hash 1, holdout {holdout:g}"


def split_of(content_hash: str, holdout: float) -> str:
    """Returns the split that a hash falls in, for that held-out share."""
    return HELD_OUT if int(content_hash[:12], 16) < holdout * 16**12 else TRAIN


def side(row: Row) -> str:
    """Returns the split that a transformed image is in."""
    return row.moved_to or (TRAIN if row.chunk.startswith(f"Split-{TRAIN}/") else HELD_OUT)


def picture(row: Row) -> str:
    """Returns an id that an image shares with its near-duplicates."""
    return row.picture or row.content_hash


def group(row: Row) -> str:
    """Returns an id that a subject's images, their near-duplicates and their tiles share."""
    return row.group or picture(row)


def count_groups(rows: Sequence[Row]) -> int:
    return len(set(map(group, rows)))


def distinct(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows with one of each set of near-duplicates, whatever their names and order."""
    chosen: dict[str, str] = {}
    for row in rows:
        if row.picture:
            chosen[row.picture] = min(row.content_hash, chosen.get(row.picture, row.content_hash))
    return [row for row in rows if not row.picture or chosen[row.picture] == row.content_hash]


def by_hash(rows: Sequence[Row], holdout: float) -> dict[str, str]:
    """Returns each group's split, by its hash unless that leaves a split without a class."""
    sides = {group(row): split_of(group(row), holdout) for row in rows}
    return with_every_class(rows, sides, holdout) if holdout else sides


def with_every_class(
    rows: Sequence[Row], sides: dict[str, str], holdout: float, trained: Container[str] = ()
) -> dict[str, str]:
    """Returns `sides` with as few groups moved as put each class of several groups on both.

    Where groups are few and large, enough are also held out to estimate errors from. Those whose
    hashes nearly chose the other side go first, and none that a model has `trained` on.
    """
    sides, members, labels = dict(sides), defaultdict(set), defaultdict(set)
    for row in rows:
        members[row.label or ""].add(group(row))
        labels[group(row)].add(row.label or "")
    counts = Counter((label, sides[one]) for label, some in members.items() for one in some)

    def move(candidates: Iterable[str], to: str, wanted: int, at_any_cost: bool = False) -> None:
        for one in sorted(candidates, reverse=to == TRAIN) if wanted > 0 else ():
            is_spare = all(counts[label, sides[one]] > 1 for label in labels[one])
            if wanted and sides[one] != to and (is_spare or at_any_cost) and one not in trained:
                counts.subtract((label, sides[one]) for label in labels[one])
                counts.update((label, to) for label in labels[one])
                sides[one], wanted = to, wanted - 1

    for label in sorted(members):
        move(members[label], TRAIN, 1 - counts[label, TRAIN])
        move(members[label], TRAIN, 1 - counts[label, TRAIN], at_any_cost=True)
    for label in sorted(members):
        move(members[label], HELD_OUT, 1 - counts[label, HELD_OUT])
    if len(rows) >= 2 * len(sides):
        least = max(
            min(math.ceil(holdout * len(sides)), _ENOUGH_GROUPS), min(5, -(-len(sides) // 3))
        )
        move(sides, HELD_OUT, least - Counter(sides.values())[HELD_OUT])
    return sides


def on_sides(rows: Sequence[Row]) -> list[str]:
    """Returns warnings of classes that are on one side only, and of too few held-out groups."""
    training, held_out = ([r for r in rows if not r.problem and side(r) == s] for s in _SIDES)
    every = {
        row.label for row in rows if row.label and row.content_hash and row.kind in ("", "held_out")
    }
    found = []
    if untrained := every - {row.label for row in training}:
        found.append(
            f"No training image is left of {some_of(untrained, 12)}, so no model can draw "
            f"{'these classes' if len(untrained) > 1 else 'it'}. `wgan data --list` shows why."
        )
    if untested := every - untrained - {row.label for row in held_out}:
        found.append(
            f"No image of {some_of(untested, 12)} is held out. That takes a second group in the "
            "class, such as another subject or another picture, or images of it in data.holdout."
        )
    if len(held_out) >= MIN_HELD_OUT and (count := count_groups(held_out)) < _ENOUGH_GROUPS:
        found.append(
            f"The {len(held_out):,} held-out images are of only {count} subjects or whole images, "
            "so every figure is uncertain. Add more of those, or raise data.holdout."
        )
    return found


def near_duplicates(rows: Sequence[Row]) -> list[str]:
    """Returns a warning if any used images are near-duplicates of others."""
    sizes = Counter(row.picture for row in rows if row.picture and not row.problem)
    if not (copies := [row for row in rows if sizes[row.picture] > 1 and not row.problem]):
        return []
    pictures, example = len({row.picture for row in copies}), min(copies).picture
    first, second, *_ = sorted(row.name for row in copies if row.picture == example)
    used = sum(not row.problem for row in rows)
    return [
        f"Near-duplicates make up {len(copies) - pictures:,} of the {used:,} images, such as "
        f"{private(first)} and {private(second)}, so there are only "
        f"{used - len(copies) + pictures:,} different pictures. A picture's copies stay on one "
        "side of the split."
    ]


def mark_duplicates(rows: Sequence[Row]) -> list[Row]:
    """Returns the rows with exact duplicates marked as skipped. The first by name is kept."""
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
    """Raises if most images are duplicates, which means that they were misread or miscopied."""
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


def uneven_classes(counts: dict[str, int]) -> list[str]:
    """Returns a warning if the classes' sizes are far from even."""
    ranked = Counter(counts).most_common()
    if not ranked or ranked[0][1] < max(_FAR_FROM_EVEN * ranked[-1][1], _HANDFUL):
        return []
    (commonest, most), (rarest, least) = ranked[0], ranked[-1]
    return [
        f"The classes are far from even: {commonest} has {most:,} images and {rarest} has "
        f"{least:,}. Only a conditional model sees rare classes more often (train.balance)."
    ]


def require_enough(settings: DataSettings, training: int, held_out: int) -> None:
    """Raises if there are too few training or held-out images for a run."""
    if training < MIN_TRAINING or held_out < MIN_HELD_OUT:
        raise InputError(
            f"Too little data: {settings.path} gives {training:,} training and {held_out:,} "
            f"held-out images, and a run needs {MIN_TRAINING} and {MIN_HELD_OUT}. Add images "
            "(1,000 are enough at the default data.holdout), or change data.holdout. "
            "Near-duplicates count once."
        )


def require_enough_rows(
    settings: DataSettings, training: Sequence[Row], held_out: Sequence[Row]
) -> None:
    """Raises if a split has too few distinct images, or the held-out ones are all of one group."""
    require_enough(settings, len(distinct(training)), len(distinct(held_out)))
    if count_groups(held_out) < 2:
        raise InputError(
            f"Too little data: the held-out images of {settings.path} are all of one subject or "
            "one whole image, and no error can be estimated from one. Add others."
        )
