"""Turns decoded images into shards of one shape, split by content hash, on Beam."""

import contextlib
from collections import Counter

from components.ingest import index
from components.ingest.index import Row
from components.ingest.ingest import ingest_data
from components.io import deletion, image_records, storage
from components.settings import BeamSettings, DataSettings
from components.transform import fit, own_tests, shards, split, tiles
from components.transform.dataset import Dataset
from components.transform.near_copies.grouping import grouped
from trainer.common import progress
from trainer.common.errors import WganError
from trainer.common.hashes import digest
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
    """`whole` holds nothing out. Generated images keep their repeats, which are evidence."""
    has_own_tests = bool(settings.test_path) and not whole
    scratch, earlier = storage.join(folder, "scratch"), index.load_notes(decoded)
    if keep_repeats:
        rows, warnings = index.load(decoded), list[str]()
    else:
        rows, warnings = _without_repeats(decoded, has_own_tests, beam, scratch)
    if settings.labels == "none":
        rows = [row._replace(label="") for row in rows]
    else:
        warnings += [*earlier.labels, *split.two_labels(rows)]
        warnings += own_tests.on_classes(rows) if has_own_tests else []
    if not shape:
        shape = fit.choose_shape([row for row in rows if not row.problem], settings)
        warnings += fit.too_small(shape)
    holdout, how = 0 if whole else settings.held_out_share, settings.fit
    mix = shards.is_sorted_by_class(rows)

    with contextlib.ExitStack() as stack:
        if how == "tiles":
            source, decoded = decoded, stack.enter_context(deletion.scratch(scratch))
            rows = tiles.cut(rows, source, decoded, beam, shape[:2], keeps_blank=keep_repeats)
            if not keep_repeats:
                rows = split.mark_duplicates(rows)
                warnings += [_TILES_LABELS] * any(row.label for row in rows)
        on = earlier.ground
        shards.write(
            rows, decoded, folder, beam, shape=shape, how=how, ground=on, holdout=holdout, mix=mix
        )

    used = [row for row in rows if not row.problem]
    if not keep_repeats:
        warnings += split.uneven_classes(Counter(row.label for row in used if row.label))
    content = sorted((row.content_hash, row.label) for row in used)
    # Empty without near copies, so that such data keeps the fingerprint that it was released with.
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
    dataset.save()
    progress.finish("Transform", _summary(dataset, whole))
    for warning in warnings:
        progress.warn(warning)
    return dataset


def _without_repeats(
    decoded: str, has_own_tests: bool, beam: BeamSettings, scratch: str
) -> tuple[list[Row], list[str]]:
    """With warnings. Near copies stay, in their groups."""
    rows, warnings = split.mark_duplicates(index.load(decoded)), list[str]()
    split.require_variety(rows)
    rows = grouped(
        {decoded: rows + own_tests.load(decoded) if has_own_tests else rows}, beam, scratch
    )
    if has_own_tests:
        rows, warnings = own_tests.kept_out_of_training(rows)
        warnings += own_tests.notes(decoded)
    return rows, warnings + split.near_copies(rows)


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
    shape = f"{width}×{height} {'grey' if channels == 1 else 'colour'}"
    return f"{f'{training:,} images' if whole else counts}, {shape}" + "".join(
        f", {count:,} {what}" for what, count in extras.items() if count
    )


def prepare(data: DataSettings, beam: BeamSettings, folder: str, cache_folder: str = "") -> Dataset:
    decoded = storage.join(folder, "decoded")
    ingest_data(data, beam, decoded, cache_folder=cache_folder)
    return transform(decoded, data, beam, storage.join(folder, "examples"))
