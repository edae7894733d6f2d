"""Images scored a second by our extractors, and by timm's in its own environment.

python -m benchmarks.scoring [EXTRACTOR ...]

Both sides start from 28 px bytes, and use the same seeded weights.
"""

import functools
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import numpy as np
import safetensors.numpy

from benchmarks.common import PEERS_PYTHON, print_header, print_row

ROUNDS, ROUND_SECONDS = 3, 2
IMAGES = np.random.default_rng(0).integers(0, 256, (32, 28, 28, 1), np.uint8)


def images_per_second(score: Callable[[], object]) -> float:
    """The median of a few rounds, after one call that pays for tracing and first allocations."""
    score()
    rates = []
    for _ in range(ROUNDS):
        started, calls = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < ROUND_SECONDS:
            score()
            calls += 1
        rates.append(calls * len(IMAGES) / seconds)
    return statistics.median(rates)


def peer(name: str, side: str, weights: str) -> None:
    """Prints timm's rate, and writes its weights. It runs in the peers' environment."""
    import timm
    import torch

    model = timm.create_model(name, num_classes=0).eval()
    safetensors.numpy.save_file({k: v.numpy() for k, v in model.state_dict().items()}, weights)
    images = torch.from_numpy(IMAGES).permute(0, 3, 1, 2)

    @torch.inference_mode()
    def score() -> object:
        resized = torch.nn.functional.interpolate(images / 255, int(side), mode="bilinear")
        return model((resized * 2 - 1).expand(-1, 3, -1, -1))

    print(images_per_second(score))


def main(*names: str) -> None:
    from components.evaluator.extractors.catalog import KINDS
    from components.evaluator.extractors.extractor import Extractor

    print_header(["images a second", "timm", "ours", "ours, in bfloat16"])
    for name in names or ("inception", "resnet18"):
        with tempfile.NamedTemporaryFile() as file:
            model = KINDS[name].repository.split("/")[1], str(KINDS[name].side), file.name
            command = [PEERS_PYTHON, "-m", "benchmarks.scoring", "--peer", *model]
            rates = [float(subprocess.check_output(command))]
            weights = safetensors.numpy.load_file(file.name)
        for precision in ("float32", "bfloat16"):
            features = Extractor(name, weights, precision=precision)
            rates.append(images_per_second(functools.partial(features, IMAGES)))
        print_row([name, *(f"{rate:.1f}" for rate in rates)])


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--peer", *arguments]:
            peer(*arguments)
        case arguments:
            main(*arguments)
