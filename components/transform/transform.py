"""Turns decoded images into shards of one shape, split by content hash, on Beam."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from components.ingest import index
from components.ingest.holdout import TEST_FOLDER
from components.ingest.index import Row
from components.ingest.ingest import ingest_data
from components.ingest.label_matching import relabelled
from components.io import image_records, storage
from components.settings import BeamSettings, DataSettings
from components.transform import fit, groups, relatives, shards, split, tiles
from components.transform.dataset import Dataset
from components.transform.near_duplicates.grouping import grouped
from trainer.common import progress
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest
from trainer.common.names import private
from trainer.common.pictures import ImageShape

_TILES_LABELS = (
    "Each tile has the label of its whole image, even if it does not show what that label names."
)


def transform(
    decoded: str,
    settings: DataSettings,
    beam: BeamSettings,
    folder: str,
    *,
    shape: ImageShape | None = None,
    whole: bool = False,
    keep_repeats: bool = False,
) -> Dataset:
    """Groups, splits and resizes decoded images into shards in `folder`, and returns the data set.

    `whole` holds nothing out. `keep_repeats` is for generated images, whose repeats are evidence.
    """
    has_own_tests = bool(settings.test_path) and not whole
    scratch, earlier = storage.join(folder, "scratch"), index.load_notes(decoded)
    rows, warnings = index.load(decoded), list[str]()
    if settings.labels == "none":
        rows = [row._replace(label="") for row in rows]
    elif earlier.refusal:
        raise InputError(earlier.refusal)
    else:
        warnings += earlier.labels
    if keep_repeats:
        rows = groups.assigned(rows)
    else:
        rows, of_groups = _grouped(rows, decoded, settings, has_own_tests, beam, scratch)
        warnings = of_groups + warnings
    if not shape:
        readable = [row for row in rows if not row.problem]
        shape = fit.choose_shape(readable, settings)
        warnings += fit.on_shape(shape, readable, settings)
    holdout, how = 0 if whole else settings.held_out_share, settings.fit
    mix = shards.is_sorted_by_class(rows)
    if how == "tiles":
        rows = tiles.cut(rows, decoded, scratch, beam, shape[:2], keeps_blank=keep_repeats)
        if not keep_repeats:
            rows = split.mark_duplicates(rows)
            warnings += [_TILES_LABELS] * any(row.label for row in rows)
    sides = split.by_hash([row for row in rows if not row.problem], holdout)
    shards.write(
        rows,
        decoded,
        folder,
        beam,
        shape=shape,
        how=how,
        ground=earlier.ground,
        sides=sides,
        mix=mix,
    )

    used = [row for row in rows if not row.problem]
    if not keep_repeats:
        warnings += split.uneven_classes(Counter(row.label for row in used if row.label))
    if not whole:
        warnings += split.on_sides(rows)
    content = sorted((row.content_hash, row.label) for row in used)
    # Empty without groups, so that such data keeps the fingerprint that it was released with.
    moved = sorted(
        row.content_hash
        for row in used
        if split.side(row) != split.split_of(row.content_hash, holdout)
    )
    dataset = Dataset(
        folder,
        shape,
        digest([content, shape, how, holdout, *moved]),
        split.OWN_TESTS if has_own_tests else split.rule(holdout),
        rows,
        [*earlier.images, *warnings],
        earlier.ground,
    )
    _require_all_written(dataset)
    if not whole and settings.group == "auto" and not any(row.group for row in used):
        warnings += relatives.warnings(dataset, beam)
        dataset = replace(dataset, warnings=[*earlier.images, *warnings])
    dataset.save()
    progress.finish("Transform", _summary(dataset, whole))
    for warning in warnings:
        progress.warn(warning)
    return dataset


def _grouped(
    rows: list[Row],
    decoded: str,
    settings: DataSettings,
    has_own_tests: bool,
    beam: BeamSettings,
    scratch: str,
) -> tuple[list[Row], list[str]]:
    """With warnings. Duplicates are skipped, and near-duplicates stay, in their groups."""
    rows = split.mark_duplicates(rows)
    split.require_variety(rows)
    if has_own_tests:
        tests = _load_own_tests(
            decoded, {row.label for row in rows if row.label and not row.problem}
        )
        rows += [row._replace(label="") for row in tests] if settings.labels == "none" else tests
    rows = groups.assigned(grouped({decoded: rows}, beam, scratch))
    warnings = groups.on_conflicts(rows) + groups.on_subjects(rows, settings)
    if has_own_tests:
        rows, of_tests = _kept_out_of_training(rows)
        warnings += of_tests + _notes_on_own_tests(decoded)
    return rows, warnings + split.near_duplicates(rows)


def _require_all_written(dataset: Dataset) -> None:
    """By the shards' sizes, which one listing gives, so that no pixel comes to the launcher."""
    planned: Counter[str] = Counter()
    for row in dataset.used():
        planned[row.chunk] += image_records.stored_bytes(dataset.shape, row.label or "")
    sizes = {file.path: file.size for file in storage.files_under(dataset.folder)}
    for shard, size in planned.items():
        path = storage.join(dataset.folder, shard)
        if sizes.get(path) != size:
            raise WganError(
                f"Beam reported success but wrote {sizes.get(path, 0):,} of {size:,} bytes to "
                f"{path}. Check the runner in beam.args, and that its workers share the work "
                "folder."
            )


def _summary(dataset: Dataset, whole: bool) -> str:
    height, width, channels = dataset.shape
    training, held_out = (len(dataset.used(name)) for name in (split.TRAIN, split.HELD_OUT))
    extras = Counter(classes=len(dataset.labels))
    extras["blank tiles dropped"] = blank = sum(row.kind == "blank" for row in dataset.rows)
    skipped = sum(bool(row.problem) for row in dataset.rows) - blank
    extras["file skipped" if skipped == 1 else "files skipped"] = skipped
    extras["of them as duplicates"] = sum(row.kind == "duplicate" for row in dataset.rows)
    counts = f"{training:,} for training and {held_out:,} held out"
    if any(row.group for row in dataset.used()):
        each = (split.count_groups(dataset.used(name)) for name in (split.TRAIN, split.HELD_OUT))
        counts += " (in {:,} and {:,} groups)".format(*each)
    shape = f"{width}×{height} {'grey' if channels == 1 else 'colour'}"
    return f"{f'{training:,} images' if whole else counts}, {shape}" + "".join(
        f", {count:,} {what}" for what, count in extras.items() if count
    )


def prepare(data: DataSettings, beam: BeamSettings, folder: str, cache_folder: str = "") -> Dataset:
    """Ingests and transforms the data in `folder`, outside a TFX pipeline."""
    decoded = storage.join(folder, "decoded")
    ingest_data(data, beam, decoded, cache_folder=cache_folder)
    return transform(decoded, data, beam, storage.join(folder, "examples"))


def _load_own_tests(decoded: str, classes: Collection[str]) -> list[Row]:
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


def _notes_on_own_tests(decoded: str) -> list[str]:
    found = index.load_notes(storage.join(decoded, TEST_FOLDER))
    return [f"In data.holdout: {warning}" for warning in (*found.images, *found.labels)]


def _kept_out_of_training(rows: Sequence[Row]) -> tuple[list[Row], list[str]]:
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
        f"Training leaves out {len(both):,} of the images, because data.holdout has the same "
        f"picture, a near-duplicate or the subject, as with {private(both[0].name)} and "
        f"{private(tests[split.group(both[0])])}."
    ]
