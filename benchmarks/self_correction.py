"""Trains from bad settings with self-correction on and off, and prints each run's distance.

python -m benchmarks.self_correction [SEED ...]
"""

import sys
from typing import Any

import numpy as np

from benchmarks.common import WORK, fashion, print_header, print_row
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.generator import Generator
from components.settings import GateSettings
from trainer import loop
from trainer.common import progress
from trainer.data import TrainingData
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Gan

STEPS, SAMPLES, NAN_STEP = 600, 300, 250
STARTS: dict[str, dict[str, Any]] = {
    "learning rate × 30": {"learning_rate": 0.06},
    "penalty weight 0.01": {"penalty_weight": 0.01},
    "penalty weight 1,000": {"penalty_weight": 1000},
    "injected NaN": {},
    "healthy": {},
}


class NanInjector:
    done = False

    def __call__(self, event: Event, gan: Gan) -> None:
        if event["step"] == NAN_STEP and not self.done:
            self.done = True
            gan.networks.critic.weights[0].assign(gan.networks.critic.weights[0] * np.nan)


def main(seeds: list[int]) -> None:
    progress.LOGGER.disabled = True
    data = TrainingData.from_arrays(fashion("train")[0][:10_000])
    features = extractor.load(catalog.settle(GateSettings(extractor="resnet18")))
    real = fid.Moments.from_features(features(fashion("t10k")[0][:SAMPLES]))

    def outcome(start: str, seed: int, correct: bool) -> str:
        shared: dict[str, Any] = {"steps": STEPS, "seed": seed, "self_correct": correct}
        folder = WORK / "self-correction" / f"{start}-{seed}-{correct}"
        observer = NanInjector() if "NaN" in start else None
        try:
            result = loop.train(
                data, TrainSettings(**shared, **STARTS[start]), folder, observer=observer
            )
        except loop.TrainingFailed:
            return "failed"
        fake = fid.Moments.from_features(features(Generator(result.model).images(range(SAMPLES))))
        corrections = f" ({len(result.record.interventions)})" if correct else ""
        return f"{fid.distance(real, fake):.0f}{corrections}"

    print_header(["start", "on (corrections)", "off"])
    for start in STARTS:
        cells = (", ".join(outcome(start, seed, on) for seed in seeds) for on in (True, False))
        print_row([start, *cells])


if __name__ == "__main__":
    main([int(word) for word in sys.argv[1:]] or [0])
