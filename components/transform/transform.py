"""Turns decoded images into shards of one shape, split by content hash, on Beam."""

import posixpath
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass

from components import beam_jobs, image_records, storage
from components.image_records import ImageRecord
from components.ingest import index
from components.settings import BeamSettings, DataSettings
from components.transform import fit, split
from components.transform.dataset import Dataset
from trainer import progress
from trainer.errors import WganError
from trainer.recipe import ImageShape
from trainer.settings import digest


@dataclass(frozen=True)
class _Job:
    source: str
    shards: dict[str, list[tuple[int, str]]]  # path: (position in the source, label) of each image
    shape: ImageShape
    how: str


def _write_shards(job: _Job) -> None:
    decoded = [record.pixels for record in image_records.read(job.source)]
    for path, images in job.shards.items():
        fitted = (
            ImageRecord(fit.fit(decoded[i], job.shape, job.how), label) for i, label in images
        )
        image_records.write(path, fitted)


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
    earlier, warnings = index.load_warnings(decoded), []
    if settings.labels == "none":
        rows = [row._replace(label="") for row in rows]
    else:
        warnings += [*earlier.labels, *split.two_labels(rows)]
    if not shape:
        shape = fit.choose_shape([row for row in rows if not row.problem], settings)
        warnings += fit.too_small(shape)
    holdout = 0 if whole else settings.holdout

    plans: dict[str, dict[str, list[tuple[int, str]]]] = defaultdict(lambda: defaultdict(list))
    for number, row in enumerate(rows):
        if not row.problem:
            side = split.split_of(row.content_hash, holdout)
            name = sys.intern(f"Split-{side}/{posixpath.basename(row.chunk)}")
            shard = plans[storage.join(decoded, row.chunk)][storage.join(folder, name)]
            shard.append((row.position, row.label or ""))
            rows[number] = row._replace(chunk=name, position=len(shard) - 1)
    jobs = [_Job(source, dict(shards), shape, settings.fit) for source, shards in plans.items()]
    beam_jobs.run_each(beam, "Fit", _write_shards, jobs)

    content = sorted((row.content_hash, row.label) for row in rows if not row.problem)
    fingerprint = digest([content, shape, settings.fit, holdout])
    dataset = Dataset(
        folder, shape, fingerprint, split.rule(holdout), rows, [*earlier.images, *warnings]
    )
    _require_all_written(dataset)
    dataset.save()
    progress.finish("Transform", _summary(dataset))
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


def _summary(dataset: Dataset) -> str:
    height, width, channels = dataset.shape
    training, held_out = (len(dataset.used(name)) for name in (split.TRAIN, split.HELD_OUT))
    extras = Counter(classes=len(dataset.labels))
    skipped = sum(bool(row.problem) for row in dataset.rows)
    extras["file skipped" if skipped == 1 else "files skipped"] = skipped
    extras["of them as duplicates"] = sum(
        row.problem.startswith(split.DUPLICATE) for row in dataset.rows
    )
    return (
        f"{training:,} for training and {held_out:,} "
        f"held out, {width}×{height} {'grey' if channels == 1 else 'colour'}"
    ) + "".join(f", {count:,} {what}" for what, count in extras.items() if count)
