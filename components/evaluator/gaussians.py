"""The parts of the Fréchet distances and of their standard errors, on Beam.

A covariance takes up to 32 MB, so workers leave them in files and pass on only the paths.
"""

import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import apache_beam as beam
import numpy as np

from components import storage
from components.evaluator.described import Described, read_arrays, write_arrays
from components.evaluator.maths.frechet import Moments, Pull
from components.evaluator.sums import over_jobs

Sides = tuple[str, str]  # a set's name, and that of the one that it is compared with


def _path(folder: str, name: str, number: int = 0) -> str:
    """Named as the features' files are, so that retention knows what a killed run left."""
    return storage.join(folder, name, f"{number:05d}.npz")


def moments(pipeline: Any, sets: Mapping[str, Described], folder: str) -> Any:
    """A side input: for each set, the files that `total` adds up."""
    jobs = [
        (name, block, _path(folder, f"{name}_moments", number))
        for name, images in sets.items()
        for number, block in enumerate(images.blocks())
    ]
    return beam.pvalue.AsDict(over_jobs(pipeline, "Moments", jobs, _write_moments))


def _write_moments(job: tuple[str, Described, str]) -> Iterator[tuple[str, list[str]]]:
    name, block, path = job
    write_arrays(path, vars(Moments.of(block.read("features"))))
    yield name, [path]


def total(paths: Sequence[str]) -> Moments:
    parts = (Moments(**read_arrays(path)) for path in sorted(paths))
    return functools.reduce(operator.add, parts)


def pulls(pipeline: Any, sides: Sequence[Sides], moments: Any, folder: str) -> Any:
    """A side input: for each of `sides`, the file that `pull` reads."""
    listed = pipeline | "ListSides" >> beam.Create(sides)
    return beam.pvalue.AsDict(listed | "PullOf" >> beam.Map(_write_pull, moments, folder))


def _write_pull(sides: Sides, files: Mapping[str, list[str]], folder: str) -> tuple[Sides, str]:
    path = _path(folder, "_against_".join(sides))
    write_arrays(path, vars(Pull.of(*(total(files[name]) for name in sides))))
    return sides, path


def pull(path: str, features: np.ndarray) -> np.ndarray:
    return Pull(**read_arrays(path))(features)
