"""Compares each model's samples with real images on Beam, and gives TFMA each example's part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import apache_beam as beam
import numpy as np

from components.evaluator import pairs
from components.evaluator.described import Described
from components.evaluator.inspection import Inspection
from components.evaluator.maths.frechet import Moments, Pull
from components.evaluator.maths.pairwise import Columns
from components.evaluator.sums import over_jobs

CANDIDATE, BASELINE, FLOOR, GAUSSIAN = "candidate", "baseline", "floor", "gaussian"
_REAL = "real"

Extract = dict[str, Any]
Sides = tuple[str, str]  # a set, and the one that it is compared with


@dataclass(frozen=True)
class Pair:
    real: Described
    fake: Described


class _Features(NamedTuple):
    """An extract that is yet to be read, so that features never pass through a shuffle."""

    model: str
    column: str
    block: Described


@dataclass(frozen=True)
class Comparison:
    pairs: Mapping[str, Pair]  # by model; the candidate and the baseline share their real images
    inspection: Inspection | None = None

    @property
    def models(self) -> list[str]:
        return list(self.pairs)

    def extracts(self, pipeline: Any) -> Any:
        features = [
            _Features(model, column, block)
            for model, pair in self.pairs.items()
            for column, images in (("real_features", pair.real), ("fake_features", pair.fake))
            for block in images.blocks()
        ]
        own = self.pairs[CANDIDATE]
        parts = [
            pipeline | "ListFeatures" >> beam.Create(features, reshuffle=False),
            pairs.columns(pipeline, own.real, own.fake),
            self._pulls(pipeline),
            *([self.inspection.columns(pipeline)] if self.inspection else []),
        ]
        return parts | beam.Flatten() | beam.Reshuffle() | "Extracts" >> beam.Map(_extract)

    def _pulls(self, pipeline: Any) -> Any:
        """How far each image pulls the distances, from which their standard errors follow."""
        models = [model for model in (CANDIDATE, BASELINE) if model in self.pairs]
        sets = {_REAL: self.pairs[CANDIDATE].real} | {m: self.pairs[m].fake for m in models}
        blocks = [(name, block) for name, images in sets.items() for block in images.blocks()]
        moments = beam.pvalue.AsDict(over_jobs(pipeline, "Moments", blocks, _moments))
        sides = [two for model in models for two in ((_REAL, model), (model, _REAL))]
        rules = pipeline | "ListSides" >> beam.Create(sides) | "PullOf" >> beam.Map(_pull, moments)
        listed = pipeline | "ListPulls" >> beam.Create(blocks)
        return listed | "Pulls" >> beam.Map(_pull_columns, beam.pvalue.AsDict(rules))


def _moments(job: tuple[str, Described]) -> Iterator[tuple[str, Moments]]:
    yield job[0], Moments.of(job[1].read("features"))


def _pull(sides: Sides, moments: Mapping[str, Moments]) -> tuple[Sides, Pull]:
    return sides, Pull.of(moments[sides[0]], moments[sides[1]])


def _pull_columns(job: tuple[str, Described], pulls: Mapping[Sides, Pull]) -> tuple[Columns, str]:
    name, features = job[0], job[1].read("features")
    if name != _REAL:
        column = "fake_pull" if name == CANDIDATE else "baseline_pull"
        return {column: pulls[name, _REAL](features)}, ""
    columns = {"real_pull": pulls[_REAL, CANDIDATE](features)}
    if (_REAL, BASELINE) in pulls:  # both meet the same real images, so most of that noise cancels
        columns["real_pull_gap"] = columns["real_pull"] - pulls[_REAL, BASELINE](features)
    return columns, ""


def _extract(part: Any) -> Extract:
    """From features, or from the candidate's columns and their class."""
    if isinstance(part, _Features):  # unlabelled: a covariance for each class would take gigabytes
        columns = {part.column: part.block.read("features")}
        return {"features": {}, "predictions": {part.model: columns}}
    columns, label = part
    features = {"label": np.array([label.encode()], object)} if label else {}
    return {"features": features, "predictions": {CANDIDATE: columns}}
