"""Both methods over networks, learning rates and seeds, judged by the gate's checks on samples."""

import functools
import itertools
import tempfile
from collections.abc import Iterator
from typing import Any

from components.evaluator.case import Case
from components.evaluator.features import Workers
from components.evaluator.gate import judge
from components.evaluator.reference import Reference
from components.settings import CHECK_NAMES, GateSettings
from components.training.run import training_data
from components.transform.dataset import Dataset
from pipeline.experiments.study import race
from pipeline.experiments.study.notebook import Notebook
from trainer import loop, recipe
from trainer.settings import TrainSettings

NETWORKS = {
    "convolutional": "convolutional",
    "residual": "residual",
    "dense, 2 layers": "pipeline.experiments.study.networks:shallow",
    "dense, 8 layers": "pipeline.experiments.study.networks:deep",
}
RATE_FACTORS, SEEDS = (1, 4), (1, 2)
_SECONDS = 20
_ON_SAMPLES = ("quality", "realism", "coverage", "memorization")
_GATE = {"samples": 250, "skip": [name for name in CHECK_NAMES if name not in _ON_SAMPLES]}


def grid(
    dataset: Dataset,
    tuned: dict[str, dict[str, Any]],
    gate: GateSettings,
    workers: Workers,
    notebook: Notebook,
    effort: float,
) -> Iterator[dict[str, Any]]:
    """Trains and judges a model for each seed, network, rate and method, and yields the results.

    `tuned` holds each method's best settings, whose learning rate is then scaled.
    """
    for seed, network, factor, method in itertools.product(SEEDS, NETWORKS, RATE_FACTORS, tuned):
        rate = recipe.choose(
            race.settings(tuned[method], 1), dataset.shape, 1, "cpu"
        ).generator_rate
        changes = {"seed": seed, "network": NETWORKS[network], "learning_rate": rate * factor}
        own = race.settings(tuned[method], _SECONDS * effort, **changes)
        title = f"{method}, {network}, rate × {factor}, seed {seed}"
        run = functools.partial(_judged, dataset, own, gate, workers)
        cell = {"method": method, "network": network, "rate_factor": factor, "seed": seed}
        yield cell | notebook.result(title, [dataset.fingerprint, own.identity()], run)


def _judged(
    dataset: Dataset, settings: TrainSettings, gate: GateSettings, workers: Workers
) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        try:
            model = loop.train(training_data(dataset), settings, folder).model
        except loop.TrainingFailed:
            return {"frechet": None, "blocked_by": ["finite"]}
        own = GateSettings(**_GATE | gate.model_dump(include={"extractor", "weights", "precision"}))
        verdict = judge(Case(model, Reference.from_dataset(dataset), own, workers))
    failed = [one.name for one in verdict.checks if one.status == "failed"]
    return {"frechet": verdict.metrics["frechet"], "blocked_by": failed}
