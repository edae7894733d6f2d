"""The user's own test images, which `data.holdout` may name in place of a share."""

from collections.abc import Sequence

from components.ingest import index
from components.ingest.holdout import TEST_FOLDER
from components.ingest.index import Row
from components.io import storage
from components.transform import split
from trainer.common.errors import InputError
from trainer.common.names import private


def load(decoded: str) -> list[Row]:
    """As rows of the data's own folder of decoded images."""
    rows = (
        row._replace(
            name=f"{TEST_FOLDER}/{row.name}",
            chunk=row.chunk and f"{TEST_FOLDER}/{row.chunk}",
            moved_to=split.HELD_OUT,
        )
        for row in index.load(storage.join(decoded, TEST_FOLDER))
    )
    return split.mark_duplicates(list(rows))


def notes(decoded: str) -> list[str]:
    found = index.load_notes(storage.join(decoded, TEST_FOLDER))
    return [f"In data.holdout: {warning}" for warning in (*found.images, *found.labels)]


def kept_out_of_training(rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
    """Skips each training image that is a test image too, or a near copy of one. With a warning."""
    tests = {split.picture(row): row.name for row in rows if row.moved_to and not row.problem}

    def marked(row: Row) -> Row:
        if row.problem or row.moved_to or split.picture(row) not in tests:
            return row
        return row._replace(problem="also in data.holdout", kind="held_out")

    rows = list(map(marked, rows))
    if not (both := [row for row in rows if row.kind == "held_out"]):
        return rows, []
    return rows, [
        f"{len(both):,} of the images are in data.holdout too, or have a near copy there, and are "
        f"kept out of training, such as {private(both[0].name)} and "
        f"{private(tests[split.picture(both[0])])}."
    ]


def on_classes(rows: Sequence[Row]) -> list[str]:
    """Warnings, where the two sets have different classes."""
    own, tested = (
        {row.label for row in rows if row.label and not row.problem and bool(row.moved_to) == side}
        for side in (False, True)
    )
    if own and tested and not own & tested:
        raise InputError(
            f"data.holdout has none of the data's classes: it has {min(tested)}, for one, and the "
            f"data {min(own)}. Name the classes alike in both, or set data.labels=none."
        )
    differences = {"has no test images of": own - tested, "alone has images of": tested - own}
    return [
        f"data.holdout {how} {len(names):,} of the classes, such as {min(names)}."
        for how, names in differences.items()
        if names and own
    ]
