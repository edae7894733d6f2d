"""A peer, from the settings of PyTorch's DCGAN tutorial, with one layer less for 32 px.

In the peers' environment: python -m benchmarks.photos.dcgan IMAGES.npy SECONDS SAMPLES.npy
"""

import itertools
import sys
import time

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

BATCH, LATENT, WIDTHS = 128, 100, (64, 128, 256)


def networks() -> tuple[nn.Module, nn.Module]:
    grow: list[nn.Module] = [nn.ConvTranspose2d(LATENT, WIDTHS[-1], 4, bias=False)]
    for wide, narrow in itertools.pairwise([*WIDTHS[::-1], 3]):
        grow += [nn.BatchNorm2d(wide), nn.ReLU()]
        grow += [nn.ConvTranspose2d(wide, narrow, 4, 2, 1, bias=False)]
    shrink: list[nn.Module] = []
    for narrow, wide in itertools.pairwise([3, *WIDTHS]):
        shrink += [nn.Conv2d(narrow, wide, 4, 2, 1, bias=False)]
        shrink += [*[nn.BatchNorm2d(wide)] * (narrow > 3), nn.LeakyReLU(0.2)]
    for layer in (*grow, *shrink, last := nn.Conv2d(WIDTHS[-1], 1, 4, bias=False)):
        if hasattr(layer, "weight"):
            nn.init.normal_(layer.weight, float(isinstance(layer, nn.BatchNorm2d)), 0.02)
    return nn.Sequential(*grow, nn.Tanh()), nn.Sequential(*shrink, last)


def main(images_path: str, seconds: str, samples_path: str) -> None:
    torch.manual_seed(0)
    images = torch.from_numpy(np.load(images_path)).permute(0, 3, 1, 2) / 127.5 - 1
    generator, judge = networks()
    optimizers = {
        n: torch.optim.Adam(n.parameters(), 2e-4, (0.5, 0.999)) for n in (generator, judge)
    }

    def loss(some: torch.Tensor, target: float) -> torch.Tensor:
        logits = judge(some)
        return binary_cross_entropy_with_logits(logits, torch.full_like(logits, target))

    def descend(network: nn.Module, total: torch.Tensor) -> None:
        optimizers[network].zero_grad()
        total.backward(inputs=list(network.parameters()))
        optimizers[network].step()

    deadline = time.monotonic() + float(seconds)
    while time.monotonic() < deadline:
        real = images[torch.randint(len(images), [BATCH])]
        fake = generator(torch.randn(BATCH, LATENT, 1, 1))
        descend(judge, loss(real, 1.0) + loss(fake.detach(), 0.0))
        descend(generator, loss(fake, 1.0))
    with torch.no_grad():  # with batch statistics, as the tutorial draws
        samples = (generator(torch.randn(1_000, LATENT, 1, 1)) + 1) * 127.5
    np.save(samples_path, samples.round().byte().permute(0, 2, 3, 1).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
