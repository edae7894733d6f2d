"""Compares each model's samples with real images on Beam, and gives TFMA each example's part."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np

from components.evaluator import gaussians, pairs
from components.evaluator.described import Described
from components.evaluator.gaussians import Sides
from components.evaluator.inspection import Inspection
from components.evaluator.maths.pairwise import Columns

CANDIDATE, BASELINE, FLOOR, GAUSSIAN = "candidate", "baseline", "floor", "gaussian"
_REAL = "real"

Extract = dict[str, Any]


@dataclass(frozen=True)
class Pair:
    real: Described
    fake: Described


@dataclass(frozen=True)
class Comparison:
    pairs: Mapping[str, Pair]  # by model; the candidate and the baseline share their real images
    inspection: Inspection | None = None

    @property
    def models(self) -> list[str]:
        return list(self.pairs)

    def extracts(self, pipeline: Any, folder: str) -> Any:
        """A PCollection. The workers leave files for each other in `folder`."""
        own = self.pairs[CANDIDATE]
        real_of = {m: _REAL if p.real == own.real else f"{m}_real" for m, p in self.pairs.items()}
        sets = {real_of[model]: pair.real for model, pair in self.pairs.items()}
        sets |= {model: pair.fake for model, pair in self.pairs.items()}
        moments = gaussians.moments(pipeline, sets, folder)
        models = pipeline | "ListModels" >> beam.Create(list(real_of.items()))

        rivals = [model for model in (CANDIDATE, BASELINE) if model in self.pairs]
        sides = [two for model in rivals for two in ((_REAL, model), (model, _REAL))]
        pulls = gaussians.pulls(pipeline, sides, moments, folder)
        blocks = [(name, block) for name in (_REAL, *rivals) for block in sets[name].blocks()]
        columns = [
            pairs.columns(pipeline, own.real, own.fake),
            pipeline | "ListPulls" >> beam.Create(blocks) | beam.Map(_pull_columns, pulls),
            *([self.inspection.columns(pipeline)] if self.inspection else []),
        ]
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


def _pull_columns(job: tuple[str, Described], pulls: Mapping[Sides, str]) -> tuple[Columns, str]:
    """How far each image pulls the distances, from which their standard errors follow."""
    name, features = job[0], job[1].read("features")
    if name != _REAL:
        column = "fake_pull" if name == CANDIDATE else "baseline_pull"
        return {column: gaussians.pull(pulls[name, _REAL], features)}, ""
    columns = {"real_pull": gaussians.pull(pulls[_REAL, CANDIDATE], features)}
    if (_REAL, BASELINE) in pulls:  # both meet the same real images, so most of that noise cancels
        by_baseline = gaussians.pull(pulls[_REAL, BASELINE], features)
        columns["real_pull_gap"] = columns["real_pull"] - by_baseline
    return columns, ""
