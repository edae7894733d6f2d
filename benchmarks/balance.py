"""What `train.balance` does to a conditional model's rare classes, and to its common ones.

python -m benchmarks.balance DATA SECONDS [BALANCE ...]

Every second class is cut to a tenth. The figures are accuracies on held-out images, of the small
classifier when it is trained on samples alone, as the mean of three seeds.
"""

import sys

import numpy as np

from benchmarks.common import print_header, print_row
from benchmarks.utility import SAMPLES_IN_CLASS, arrays
from benchmarks.zoo_keeper import keeper_of
from components.classifier import intervals, network
from components.generator import Generator
from trainer.common import progress
from trainer.data import TrainingData

STEPS, SEEDS = 500, range(3)


def main(data: str, seconds: str, *balances: str) -> None:
    progress.LOGGER.disabled = True
    training, tests = (np.load(path) for path in arrays("cut", data))
    images = TrainingData.from_arrays(training["images"], training["labels"])
    count = len(images.labels)
    truth, labels = (
        np.searchsorted(images.labels, tests["labels"]),
        np.arange(count * SAMPLES_IN_CLASS) % count,
    )
    classifier = network.Classifier(images.train.shape, count)
    print_header(["balance", "common classes", "rare classes", "all"])
    for balance in map(float, balances or (0, 0.5, 1)):
        name, minutes = f"balance-{balance:g}-{seconds}s", float(seconds) / 60
        model = Generator(
            keeper_of(data).train(name, images, minutes=minutes, conditional=True, balance=balance)
        )
        samples = np.concatenate(
            [model.images(range(at, at + 250)) for at in range(0, len(labels), 250)]
        )
        hits = []
        for seed in SEEDS:
            batches = np.random.default_rng(seed).integers(len(labels), size=(STEPS, network.BATCH))
            classifier.fit(samples, labels, batches, True, seed)
            hits.append(classifier.logits(tests["images"]).argmax(1) == truth)
        parts = (truth % 2 == 0, truth % 2 == 1, truth >= 0)
        shares = (intervals.balanced(np.mean(hits, 0)[part], truth[part]) for part in parts)
        print_row([balance, *(f"{share:.1%}" for share in shares)])


if __name__ == "__main__":
    main(*sys.argv[1:])
