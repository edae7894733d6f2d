"""Samples of a published generator of CIFAR-10, at few and at many steps, for the gate's grades.

.tools/peers/bin/python -m benchmarks.diffusion FOLDER COUNT STEPS ...
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from diffusers import DDIMScheduler, UNet2DModel

MODEL = "google/ddpm-cifar10-32"  # Ho, Jain and Abbeel (2020)
BATCH = 25


def main(folder: str, count: str, *ladder: str) -> None:
    network = UNet2DModel.from_pretrained(MODEL).eval().to(memory_format=torch.channels_last)
    scheduler = DDIMScheduler.from_pretrained(MODEL)
    for steps in map(int, ladder):
        # Closer together near the end, as Song et al. (2021) space them for this data.
        times = np.unique((np.linspace(0, 0.8**0.5, steps) ** 2 * 1000).astype(int))[::-1]
        levels = [*scheduler.alphas_cumprod[times.copy()], torch.tensor(1.0)]
        began, batches = time.process_time(), []
        for seed in range(int(count) // BATCH):
            x = torch.randn(BATCH, 3, 32, 32, generator=torch.Generator().manual_seed(seed))
            for at, now, then in zip(times, levels, levels[1:], strict=False):
                with torch.no_grad(), torch.autocast("cpu", torch.bfloat16):
                    noise = network(x, int(at)).sample.float()
                clean = ((x - (1 - now).sqrt() * noise) / now.sqrt()).clamp(-1, 1)
                x = then.sqrt() * clean + (1 - then).sqrt() * noise
            batches.append(((x + 1) * 127.5).round().byte().permute(0, 2, 3, 1).numpy())
        np.save(Path(folder, f"ddpm-{steps}.npy"), np.concatenate(batches))
        print(f"{steps} steps: {time.process_time() - began:.0f} CPU seconds", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
