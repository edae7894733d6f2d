"""What a run would cost on four v5e chips, estimated from the compiler's figures."""

import numpy as np

from benchmarks.common import print_header, print_row
from trainer.common import progress
from trainer.data import TrainingData
from trainer.settings import TrainSettings
from trainer.tpu_check.check import check
from trainer.tpu_check.topology import Topology

FLOPS, BYTES, DOLLARS = 197e12, 819e9, 1.20  # a chip's bfloat16 peak, its bandwidth, and its hour
SHARE_OF_PEAK = 0.3
STEPS, SETTINGS = 100_000, TrainSettings(batch_size=256, width=64, latent_size=128)


def main() -> None:
    progress.LOGGER.disabled = True
    topology = Topology.parse("v5e:2x2")
    print_header(["px", "GFLOP a step", "MB moved", "MiB held", "ms a step", "minutes", "dollars"])
    for side in (64, 128, 256):
        data = TrainingData.from_arrays(np.zeros([8, side, side, 3], np.uint8))
        chip = check(data, SETTINGS.model_copy(update={"augment": ()}), topology)
        assert chip["fits"], chip["problem"]
        flops, moved = chip["flops_per_step"], chip["bytes_per_step"]
        seconds = max(flops / FLOPS, moved / BYTES) / SHARE_OF_PEAK
        hours = STEPS * seconds / 3600
        sizes = (flops / 1e9, moved / 1e6, chip["memory_bytes"] / 2**20, 1000 * seconds, 60 * hours)
        cost = hours * topology.chips * DOLLARS
        print_row([side, *(f"{size:,.0f}" for size in sizes), f"{cost:.2f}"])


if __name__ == "__main__":
    main()
