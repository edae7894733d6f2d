"""Compares each model's samples with real images, and gives TFMA each example's part."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.evaluator.describe import Described
from components.evaluator.inspection import Inspection
from components.evaluator.maths import frechet, pairwise
from components.evaluator.maths.pairwise import Columns, Neighbourhoods

CANDIDATE, BASELINE, FLOOR, GAUSSIAN = "candidate", "baseline", "floor", "gaussian"

_FEATURE_ROWS = 1_000  # in one extract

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

    def extracts(self) -> Iterator[Extract]:
        for model, pair in self.pairs.items():
            yield from _feature_extracts(model, "real_features", pair.real.read("features"))
            yield from _feature_extracts(model, "fake_features", pair.fake.read("features"))
        yield from self._candidate_extracts()
        if self.inspection:
            yield _extract(CANDIDATE, self.inspection.columns())

    def _candidate_extracts(self) -> Iterator[Extract]:
        pair = self.pairs[CANDIDATE]
        real, fake = pair.real.read("features"), pair.fake.read("features")
        real_pull, fake_pull = frechet.influences(real, fake)
        pulls = {"real_pull": real_pull, "fake_pull": fake_pull}
        if BASELINE in self.pairs:
            # Both models meet the same real images, so most of that noise cancels.
            on_real, own = frechet.influences(real, self.pairs[BASELINE].fake.read("features"))
            pulls |= {"real_pull_gap": real_pull - on_real, "baseline_pull": own}
        yield _extract(CANDIDATE, pulls)

        of_real, of_fake, nearest = pairwise.compare(
            Neighbourhoods.of(real), Neighbourhoods.of(fake)
        )
        kid_pulls = {
            "kid_real_pull": 2 * of_real["kid_real"],
            "kid_fake_pull": 2 * of_fake["kid_fake"],
        }
        # KID's terms mean nothing within a class, so they go to the overall slice alone.
        kid = {"kid_real": of_real.pop("kid_real"), "kid_fake": of_fake.pop("kid_fake")}
        yield _extract(CANDIDATE, kid | kid_pulls)

        real_labels, own_labels = pair.real.read("labels"), pair.fake.read("labels")
        # A sample with no label among the real ones takes its nearest real image's.
        known = set(real_labels) - {""}
        is_known = np.array([label in known for label in own_labels])
        yield from _by_label(of_real, real_labels)
        yield from _by_label(of_fake, np.where(is_known, own_labels, real_labels[nearest]))


def _extract(model: str, columns: Columns, label: str = "") -> Extract:
    features = {"label": np.array([label.encode()], object)} if label else {}
    return {"features": features, "predictions": {model: columns}}


def _feature_extracts(model: str, column: str, features: np.ndarray) -> Iterator[Extract]:
    """Unlabelled on purpose: a covariance for each class would take gigabytes."""
    for start in range(0, len(features), _FEATURE_ROWS):
        yield _extract(model, {column: features[start : start + _FEATURE_ROWS]})


def _by_label(columns: Columns, labels: np.ndarray) -> Iterator[Extract]:
    names, numbers = np.unique(labels, return_inverse=True)
    for number, name in enumerate(names):
        rows = numbers == number
        yield _extract(CANDIDATE, {key: values[rows] for key, values in columns.items()}, name)
