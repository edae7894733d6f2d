"""Scores the models again under DINOv2, for a candidate whose critics saw ImageNet features.

Such a candidate flatters ResNet-18's distance, and probably Inception's (Kynkäänniemi et al. 2023).
"""

import math

import numpy as np

from components.evaluator import image_sets
from components.evaluator.beam import BASELINE, CANDIDATE, FLOOR, GAUSSIAN
from components.evaluator.evidence import Absent, BaselineComparison, Distances, Opinion
from components.evaluator.metrics import fid
from components.evaluator.scoring import Collection, EvalContext, Reference

MOST_SAMPLES = 500  # few enough to be quick, and for the launcher to hold


def ask(
    reference: Reference,
    models: dict[str, Collection | str],
    count: int,
    context: EvalContext,
) -> Opinion | Absent:
    """`context` has DINOv2 for its extractor."""
    count, training = min(count, MOST_SAMPLES), reference.training
    dataset = training.dataset
    blocks = {
        "real": reference.held_out.blocks(count),
        FLOOR: training.blocks(count),
        GAUSSIAN: image_sets.gaussian(dataset.folder, training.rows, dataset.shape, count),
        CANDIDATE: reference.samples(models[CANDIDATE], count),
    }
    if BASELINE in models:
        blocks[BASELINE] = reference.samples(models[BASELINE], count)
    if isinstance(found := context.features(blocks), Absent):
        return found
    return Opinion(*_figures({name: one.rows for name, one in found.items()}), count)


def _figures(features: dict[str, np.ndarray]) -> tuple[Distances, BaselineComparison | None]:
    real = features.pop("real")
    moments = fid.Moments.of(real)
    found = {n: fid.distance(moments, fid.Moments.of(f)) for n, f in features.items()}
    distances = Distances(found[CANDIDATE], found[FLOOR], found[GAUSSIAN])
    if BASELINE not in features:
        return distances, None
    own, other = (fid.influences(real, features[name]) for name in (CANDIDATE, BASELINE))
    influences = own[0] - other[0], own[1], other[1]  # both meet the same real images
    error = math.sqrt(sum(influence.var(ddof=1) / len(influence) for influence in influences))
    return distances, BaselineComparison(found[CANDIDATE], found[BASELINE], error)
