"""The user's own test images, which `data.holdout` may name in place of a share."""

from collections.abc import Collection, Sequence

from components.ingest import index
from components.ingest.holdout import TEST_FOLDER
from components.ingest.index import Row
from components.ingest.label_matching import relabelled
from components.io import storage
from components.transform import split
from trainer.common.names import private


def load(decoded: str, classes: Collection[str]) -> list[Row]:
    """As rows of the data's own folder of decoded images, and with its names for the classes."""
    inner = storage.join(decoded, TEST_FOLDER)
    path = index.load_notes(inner).path
    rows = (
        row._replace(
            name=f"{TEST_FOLDER}/{row.name}",
            chunk=row.chunk and f"{TEST_FOLDER}/{row.chunk}",
            moved_to=split.HELD_OUT,
        )
        for row in relabelled(index.load(inner), path, classes, "data.holdout's", may_be_new=True)
    )
    return split.mark_duplicates(list(rows))


def notes(decoded: str) -> list[str]:
    found = index.load_notes(storage.join(decoded, TEST_FOLDER))
    return [f"In data.holdout: {warning}" for warning in (*found.images, *found.labels)]


def kept_out_of_training(rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
    """Skips each training image that is in a group with a test image. With a warning."""
    tests = {split.group(row): row.name for row in rows if row.moved_to and not row.problem}

    def marked(row: Row) -> Row:
        if row.problem or row.moved_to or split.group(row) not in tests:
            return row
        return row._replace(problem="also in data.holdout", kind="held_out")

    rows = list(map(marked, rows))
    if not (both := [row for row in rows if row.kind == "held_out"]):
        return rows, []
    return rows, [
        f"{len(both):,} of the images are in data.holdout too, or have a near copy or their "
        f"subject there, and are kept out of training, such as {private(both[0].name)} and "
        f"{private(tests[split.group(both[0])])}."
    ]
