"""The second pass on Beam: compares samples' features with real images', for TFMA to sum up.

A worker holds two blocks of features. A covariance takes up to 32 MB, so it travels as a file.
"""

import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from components.beam_jobs import over_jobs
from components.evaluator.metrics import kid, prdc
from components.evaluator.metrics.fid import Influence, Moments
from components.evaluator.metrics.prdc import Across, Columns, Within
from components.io import storage
from components.io.arrays import Described, read_arrays, write_arrays

Sides = tuple[str, str]  # a set's name, and that of the one that it is compared with
Key = tuple[str, int]  # `real` or `fake`, and the block's first row
CANDIDATE, BASELINE, FLOOR, GAUSSIAN = "candidate", "baseline", "floor", "gaussian"
_REAL, _PULLS = "real", "pulls"
Pulls = tuple[np.ndarray, np.ndarray]  # each image's influence on a figure, and its group

Extract = dict[str, Any]


def _path(folder: str, name: str, number: int = 0) -> str:
    """Named as the features' files are, so that retention knows what a killed run left."""
    return storage.join(folder, name, f"{number:05d}.npz")


def _moments(pipeline: Any, sets: Mapping[str, Described], folder: str) -> Any:
    """A side input: for each set, the files that `total` adds up."""
    jobs = [
        (name, block, _path(folder, f"{name}_moments", number))
        for name, images in sets.items()
        for number, block in enumerate(images.blocks())
    ]
    return beam.pvalue.AsDict(over_jobs(pipeline, "Moments", jobs, _write_moments))


def _write_moments(job: tuple[str, Described, str]) -> Iterator[tuple[str, list[str]]]:
    name, block, path = job
    write_arrays(path, vars(Moments.from_features(block.read("features"))))
    yield name, [path]


def total(paths: Sequence[str]) -> Moments:
    """Returns the sum of the feature moments stored in these files."""
    parts = (Moments(**read_arrays(path)) for path in sorted(paths))
    return functools.reduce(operator.add, parts)


def _influences(pipeline: Any, sides: Sequence[Sides], moments: Any, folder: str) -> Any:
    """A side input: for each of `sides`, the file that `influence` reads."""
    listed = pipeline | "ListSides" >> beam.Create(sides)
    return beam.pvalue.AsDict(listed | "InfluenceOf" >> beam.Map(_write_influence, moments, folder))


def _write_influence(
    sides: Sides, files: Mapping[str, list[str]], folder: str
) -> tuple[Sides, str]:
    path = _path(folder, "_against_".join(sides))
    write_arrays(path, vars(Influence.from_moments(*(total(files[name]) for name in sides))))
    return sides, path


def influence(path: str, features: np.ndarray) -> np.ndarray:
    """Returns each row's influence on the Fréchet distance, by the `Influence` at `path`."""
    return Influence(**read_arrays(path))(features)


class _Block(NamedTuple):
    key: Key
    rows: Described


def _pair_columns(pipeline: Any, real: Described, fake: Described) -> Any:
    """PCollections of the per-example columns, each with its class or none, and of KID's pulls."""
    sides = [_blocks("real", real), _blocks("fake", fake)]
    own_set = [two for side in sides for two in itertools.combinations_with_replacement(side, 2)]
    within = beam.pvalue.AsDict(over_jobs(pipeline, "Within", own_set, _within))
    across = over_jobs(pipeline, "Across", list(itertools.product(*sides)), _across, within)
    finish = _Finish(real, len(fake), dict(itertools.chain(*sides)))
    columns = beam.FlatMap(finish.columns, within).with_outputs(_PULLS, main="columns")
    return across | "PairColumns" >> columns


def _blocks(side: str, images: Described) -> list[_Block]:
    blocks = images.blocks()
    starts = itertools.accumulate(map(len, blocks), initial=0)
    return [_Block((side, start), block) for start, block in zip(starts, blocks, strict=False)]


def _within(two: tuple[_Block, _Block]) -> Iterator[tuple[Key, Within]]:
    first, second = two
    features = first.rows.read("features")
    if first.key == second.key:
        yield first.key, prdc.within_one(features)
    else:
        found = prdc.within_two(features, second.rows.read("features"))
        yield from zip((first.key, second.key), found, strict=True)


def _across(
    two: tuple[_Block, _Block], within: Mapping[Key, Within]
) -> Iterator[tuple[Key, Across]]:
    real, fake = two
    found = prdc.across(
        (real.rows.read("features"), fake.rows.read("features")),
        (within[real.key], within[fake.key]),
        (real.key[1], fake.key[1]),
    )
    yield from zip((real.key, fake.key), found, strict=True)


@dataclass(frozen=True)
class _Finish:
    real: Described
    fake_count: int
    blocks: Mapping[Key, Described]

    def columns(self, found: tuple[Key, Across], within: Mapping[Key, Within]) -> Iterator[Any]:
        key, across = found
        side, own, labels = key[0], within[key], self.blocks[key].read("labels")
        if side == "real":
            columns, counts = prdc.real_columns(own, across), (len(self.real), self.fake_count)
        else:
            columns, counts = prdc.fake_columns(own, across), (self.fake_count, len(self.real))
            # A sample with no label among the real ones takes its nearest real image's.
            real_labels = self.real.read("labels")
            is_known = np.isin(labels, real_labels) & (labels != "")
            labels = np.where(is_known, labels, real_labels[across.nearest])
        # KID's terms mean nothing within a class, so they go to the overall slice alone.
        terms = kid.terms(own.kernel_sums, across.kernel_sums, *counts)
        yield {f"kid_{side}": terms}, ""
        pulls = 2 * terms, self.blocks[key].read("groups")
        yield beam.pvalue.TaggedOutput(_PULLS, (f"kid_{side}_influence", pulls))
        names, numbers = np.unique(labels, return_inverse=True)
        for number, name in enumerate(names):
            yield {column: rows[numbers == number] for column, rows in columns.items()}, str(name)


@dataclass(frozen=True)
class Pair:
    """The features of a real set and of the set that is compared with it."""

    real: Described
    fake: Described


@dataclass(frozen=True)
class Comparison:
    """The pairs of feature sets that TFMA scores, by model."""

    pairs: Mapping[str, Pair]  # by model; the candidate and the baseline share their real images

    @property
    def models(self) -> list[str]:
        return list(self.pairs)

    def extracts(self, pipeline: Any, folder: str) -> Any:
        """Returns a PCollection of TFMA extracts. Workers share files through `folder`."""
        own = self.pairs[CANDIDATE]
        real_of = {m: _REAL if p.real == own.real else f"{m}_real" for m, p in self.pairs.items()}
        sets = {real_of[model]: pair.real for model, pair in self.pairs.items()}
        sets |= {model: pair.fake for model, pair in self.pairs.items()}
        moments = _moments(pipeline, sets, folder)
        models = pipeline | "ListModels" >> beam.Create(list(real_of.items()))

        sides = [(_REAL, CANDIDATE), (CANDIDATE, _REAL)]
        influences = _influences(pipeline, sides, moments, folder)
        blocks = [(one, block) for one in sides for block in sets[one[0]].blocks()]
        pulls = pipeline | "ListInfluences" >> beam.Create(blocks) | beam.Map(_pulls, influences)
        pairs = _pair_columns(pipeline, own.real, own.fake)
        by_column = (pulls, pairs[_PULLS]) | "Pulls" >> beam.Flatten() | beam.GroupByKey()
        columns = pairs.columns, by_column | beam.MapTuple(_by_group)
        of_candidate = columns | "Columns" >> beam.Flatten() | beam.Map(lambda one: _extract(*one))
        return (of_candidate, models | beam.Map(_moment_files, moments)) | beam.Flatten()


def _extract(columns: Columns, label: str, model: str = CANDIDATE) -> Extract:
    features = {"label": np.array([label.encode()], object)} if label else {}
    return {"features": features, "predictions": {model: columns}}


def _moment_files(names: tuple[str, str], files: Mapping[str, list[str]]) -> Extract:
    """Unlabelled on purpose: a covariance for each class would take gigabytes."""
    model, real = names
    columns = {"real_moments": np.array(files[real]), "fake_moments": np.array(files[model])}
    return _extract(columns, "", model)


def _pulls(job: tuple[Sides, Described], influences: Mapping[Sides, str]) -> tuple[str, Pulls]:
    """How far each image pulls the distance, from which its standard error follows."""
    sides, block = job
    values = influence(influences[sides], block.read("features"))
    column = "real_influence" if sides[0] == _REAL else "fake_influence"
    return column, (values, block.read("groups"))


def _by_group(column: str, parts: Iterable[Pulls]) -> tuple[Columns, str]:
    """One value for each group, whose mean has the variance that the images' mean has."""
    values, groups = map(np.concatenate, zip(*parts, strict=True))
    sums = np.bincount(np.unique(groups, return_inverse=True)[1], values - values.mean())
    return {column: sums * len(sums) / len(values)}, ""
