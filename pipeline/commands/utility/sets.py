"""Reads the training images, the samples and the test images, at one size."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from components.classifier.utility import Labelled
from components.evaluator import image_sets
from components.ingest import holdout, index
from components.ingest.index import Row
from components.ingest.ingest import ingest_data
from components.settings import DataSettings
from components.transform import split
from components.transform.dataset import Dataset
from components.transform.near_copies.grouping import grouped
from components.transform.transform import transform
from pipeline.commands.desk import Desk
from pipeline.commands.sample import class_names
from pipeline.config import Config
from pipeline.workdir.layout import Scratch
from trainer.common import progress
from trainer.common.errors import InputError

_LARGEST_SIDE = 256
_MOST_VALUES = 2**29  # of each set, which is held in memory
_FEWEST_TESTS = 5  # of a class, below which a warning says so
_LABELS = "Put them in one folder per class, or list them in a manifest with a label column."


class Sets(NamedTuple):
    real: Labelled
    samples: Labelled
    test: Labelled
    names: list[str]


def read(config: Config, path: str, scratch: Scratch) -> Sets:
    desk, data = Desk(config, scratch), config.data
    rows = desk.decode("samples", path, _LARGEST_SIDE)
    if not any(row.label for row in rows):
        raise InputError(f"The samples in {path} have no labels. {_LABELS}")
    data = _at_the_samples_size(data, rows)
    ingest_data(data, config.beam, desk.folder("data"), cache_folder=scratch.cache)
    if desk.ground("samples") != desk.ground("data"):
        desk.decode("samples", path, _LARGEST_SIDE, like="data")
    real = transform(desk.folder("data"), data, config.beam, desk.folder("real"))
    training, tests = real.used(split.TRAIN), split.distinct(real.used(split.HELD_OUT))
    names = sorted({row.label for row in training if row.label})
    if len(names) < 2:
        raise InputError(f"The images in {data.path} have fewer than two classes. {_LABELS}")
    training, tests = ([row for row in some if row.label in names] for some in (training, tests))
    split.require_enough(data, len(training), len(tests))
    if not data.test_path:
        progress.warn(
            f"The test images are those that data.holdout={data.holdout:g} holds out. If the "
            "samples' generator trained on any, the samples will seem more useful than they are: "
            "name others with --holdout."
        )

    own = desk.fitted("samples", real.shape, whole=True, keep_repeats=True)
    rows = _with_the_datas_labels(_no_test_copies(own.rows, tests, desk, config), names, path)
    _warn_of_gaps(names, rows, tests)
    sets = (real, training), (own.dataset, rows), (real, tests)
    first, second, third = (_load(*one, names) for one in sets)
    return Sets(first, second, third, names)


def _at_the_samples_size(data: DataSettings, samples: Sequence[Row]) -> DataSettings:
    """Or the classifier could tell them from real images by their sharpness."""
    sizes = {(row.height, row.width) for row in samples}
    (height, width), *others = sizes
    if data.size != "auto" or others or not 16 <= min(height, width) <= max(height, width) <= 256:
        return data
    return data.model_copy(update={"size": f"{width}x{height}"})


def _no_test_copies(rows: list[Row], tests: list[Row], desk: Desk, config: Config) -> list[Row]:
    inner = f"data/{holdout.TEST_FOLDER}" if config.data.test_path else "data"
    decoded = {folder: index.load(folder) for folder in map(desk.folder, ("samples", inner))}
    both = grouped(decoded, config.beam, desk.folder("both"))
    pictures = {row.content_hash: split.picture(row) for row in both}

    def picture(row: Row) -> str:
        return pictures.get(row.content_hash, row.content_hash)

    tested = set(map(picture, tests))
    if copies := [row.name for row in rows if picture(row) in tested]:
        progress.warn(
            f"{len(copies):,} of the samples are copies of test images, such as {min(copies)}, "
            "and are left out."
        )
    return [row for row in rows if picture(row) not in tested]


def _with_the_datas_labels(rows: list[Row], names: list[str], path: str) -> list[Row]:
    """`wgan sample` escapes some labels, to make folders' names of them."""
    meant = dict(zip(class_names.of(names), names, strict=True)) | {name: name for name in names}
    kept = [row._replace(label=meant[row.label]) for row in rows if row.label in meant]
    if not kept:
        raise InputError(
            f"None of the samples in {path} that can be used has one of the data's classes, such "
            f"as {names[0]}. Name the classes alike in both."
        )
    if others := [row.name for row in rows if row.label not in meant]:
        progress.warn(
            f"{len(others):,} of the samples have none of the data's classes, such as "
            f"{min(others)}, and are left out."
        )
    return kept


def _warn_of_gaps(names: list[str], samples: list[Row], tests: list[Row]) -> None:
    drawn, tested = (Counter(row.label for row in some) for some in (samples, tests))
    if lacking := [name for name in names if not drawn[name]]:
        progress.warn(
            f"There are no samples of {len(lacking):,} of the classes, such as {lacking[0]}, so "
            "the classifier of samples alone cannot learn those."
        )
    if few := [name for name in names if tested[name] < _FEWEST_TESTS]:
        progress.warn(
            f"{len(few):,} of the classes have under {_FEWEST_TESTS} test images, such as "
            f"{few[0]}, so the intervals are wide. Name more with --holdout."
        )


def _load(dataset: Dataset, rows: list[Row], names: list[str]) -> Labelled:
    """Past the limit, the largest classes are cut first."""
    most = _MOST_VALUES // int(np.prod(dataset.shape))
    if len(rows) > most:
        progress.warn(f"Only {most:,} of a set's {len(rows):,} images fit in memory, and are used.")
        rows = image_sets.in_turns(image_sets.subsample(rows, len(rows)), lambda r: r.label)[:most]
    records = [one for block in image_sets.stored(dataset.folder, rows) for one in block.load()]
    labels = np.searchsorted(names, [one.label for one in records])
    return Labelled(np.stack([one.pixels for one in records]), labels)
