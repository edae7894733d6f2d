"""Turns decoded images into shards of one shape, split by content hash, on Beam."""

from collections import Counter

from components.ingest import index
from components.ingest.ingest import ingest
from components.io import image_records, storage
from components.settings import BeamSettings, DataSettings
from components.transform import fit, shards, split
from components.transform.dataset import Dataset
from components.transform.near_copies.grouping import grouped
from trainer.common import progress
from trainer.common.errors import WganError
from trainer.common.hashes import digest
from trainer.common.pictures import ImageShape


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
    rows = index.load(decoded)
    rows = rows if keep_repeats else split.mark_duplicates(rows)
    earlier, warnings = index.load_notes(decoded), []
    mix = shards.is_sorted_by_class(rows)
    if not keep_repeats:
        split.require_variety(rows)
        rows = grouped({decoded: rows}, beam, storage.join(folder, "scratch"))
        warnings += split.near_copies(rows)
    if settings.labels == "none":
        rows = [row._replace(label="") for row in rows]
    else:
        warnings += [*earlier.labels, *split.two_labels(rows)]
    if not shape:
        shape = fit.choose_shape([row for row in rows if not row.problem], settings)
        warnings += fit.too_small(shape)
    holdout = 0 if whole else settings.holdout

    how = settings.fit
    shards.write(
        rows,
        decoded,
        folder,
        beam,
        shape=shape,
        how=how,
        ground=earlier.ground,
        holdout=holdout,
        mix=mix,
    )

    content = sorted((row.content_hash, row.label) for row in rows if not row.problem)
    # Empty without near copies, so that such data keeps the fingerprint that it was released with.
    moved = sorted(
        row.content_hash
        for row in rows
        if row.group and split.side(row) != split.split_of(row.content_hash, holdout)
    )
    fingerprint = digest([content, shape, how, holdout, *moved])
    dataset = Dataset(
        folder,
        shape,
        fingerprint,
        split.rule(holdout),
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
    skipped = sum(bool(row.problem) for row in dataset.rows)
    extras["file skipped" if skipped == 1 else "files skipped"] = skipped
    extras["of them as duplicates"] = sum(row.kind == "duplicate" for row in dataset.rows)
    counts = f"{training:,} for training and {held_out:,} held out"
    shape = f"{width}×{height} {'grey' if channels == 1 else 'colour'}"
    return f"{f'{training:,} images' if whole else counts}, {shape}" + "".join(
        f", {count:,} {what}" for what, count in extras.items() if count
    )


def prepare(data: DataSettings, beam: BeamSettings, folder: str, cache_folder: str = "") -> Dataset:
    decoded = storage.join(folder, "decoded")
    ingest(data, data.working_side, beam, decoded, cache_folder=cache_folder)
    return transform(decoded, data, beam, storage.join(folder, "examples"))
