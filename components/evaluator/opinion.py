"""Scores the models again under DINOv2, for a candidate whose critics saw ImageNet features.

Such a candidate flatters ResNet-18's distance, and probably Inception's (Kynkäänniemi et al. 2023).
"""

import math

import numpy as np

from components import deletion
from components.evaluator import image_sets
from components.evaluator.comparison import BASELINE, CANDIDATE, FLOOR, GAUSSIAN
from components.evaluator.describe import Broken, ImageSet
from components.evaluator.evidence import Absent, Distances, Opinion, Rivalry
from components.evaluator.maths import frechet
from components.evaluator.scoring import Collection, Reference, Workbench

MOST_SAMPLES = 500  # few enough to be quick, and for the launcher to hold


def ask(
    reference: Reference,
    models: dict[str, Collection | str],
    count: int,
    bench: Workbench,
) -> Opinion | Absent:
    """`bench` has DINOv2 for its extractor."""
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
    features = {}
    with deletion.scratch(bench.scratch_folder):
        sets = {name: ImageSet(some, with_pixels=False) for name, some in blocks.items()}
        for name, described in bench.describe(sets).items():
            if isinstance(described, Broken):
                return Absent(f"The {name} cannot be scored: {described.reason}", blocks=True)
            features[name] = described.read("features")
    return Opinion(*_figures(features), count)


def _figures(features: dict[str, np.ndarray]) -> tuple[Distances, Rivalry | None]:
    real = features.pop("real")
    moments = frechet.Moments.of(real)
    found = {n: frechet.distance(moments, frechet.Moments.of(f)) for n, f in features.items()}
    distances = Distances(found[CANDIDATE], found[FLOOR], found[GAUSSIAN])
    if BASELINE not in features:
        return distances, None
    own, other = (frechet.influences(real, features[name]) for name in (CANDIDATE, BASELINE))
    pulls = own[0] - other[0], own[1], other[1]  # both meet the same real images
    error = math.sqrt(sum(pull.var(ddof=1) / len(pull) for pull in pulls))
    return distances, Rivalry(found[CANDIDATE], found[BASELINE], error)
