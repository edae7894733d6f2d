"""Decides which images are used, and which of those are held out."""

from collections.abc import Sequence

from components.ingest.index import Row
from components.settings import MIN_HELD_OUT, MIN_TRAINING, DataSettings
from trainer.errors import InputError

TRAIN, HELD_OUT = "train", "eval"  # TFX's names
DUPLICATE = "duplicate of "


def rule(holdout: float) -> str:
    """Must change whenever an image could land in another split than before."""
    return f"pixel hash 1, holdout {holdout:g}"


def split_of(content_hash: str, holdout: float) -> str:
    return HELD_OUT if int(content_hash[:12], 16) < holdout * 16**12 else TRAIN


def mark_duplicates(rows: Sequence[Row]) -> list[Row]:
    """Of equal images the first by name is kept, and the others are skipped."""
    first: dict[str, Row] = {}
    for row in sorted(rows, key=lambda row: row.name):
        first.setdefault(row.content_hash, row)
    return [
        row
        if row.problem or first[row.content_hash] is row
        else row._replace(problem=DUPLICATE + first[row.content_hash].name)
        for row in rows
    ]


def require_enough(settings: DataSettings, training: int, held_out: int) -> None:
    if training < MIN_TRAINING or held_out < MIN_HELD_OUT:
        raise InputError(
            f"Too little data: {settings.path} gives {training:,} training and {held_out:,} "
            f"held-out images, and a run needs {MIN_TRAINING} and {MIN_HELD_OUT}. Add images "
            "(1,000 are enough at the default data.holdout), or change data.holdout."
        )
