"""A peer, written from Projected GAN's paper (Sauer et al. 2021) and sized for one core.

It has our backbone at our size, where the paper has EfficientNet-Lite at 224 px.
In the peers' environment: python -m benchmarks.photos.projected_gan IMAGES.npy SECONDS SAMPLES.npy
"""

import copy
import itertools
import math
import sys
import time

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, relu
from torch.nn.utils.parametrizations import spectral_norm

BATCH, LATENT, SEEN_AT = 16, 128, 64
GENERATOR_WIDTHS = (256, 128, 64, 32, 16)  # from 4 px up
MIXED_WIDTHS = (32, 64, 128, 256)  # of the projections, by stage


def generator_for(side: int) -> nn.Module:
    """FastGAN's light blocks. Its skip-layer excitation begins at larger sizes."""
    widths = GENERATOR_WIDTHS[: int(math.log2(side)) - 1]
    layers: list[nn.Module] = [nn.ConvTranspose2d(LATENT, 2 * widths[0], 4, bias=False)]
    layers += [nn.BatchNorm2d(2 * widths[0]), nn.GLU(1)]
    for wide, narrow in itertools.pairwise(widths):
        layers += [nn.Upsample(scale_factor=2), nn.Conv2d(wide, 2 * narrow, 3, 1, 1, bias=False)]
        layers += [nn.BatchNorm2d(2 * narrow), nn.GLU(1)]
    return nn.Sequential(*layers, nn.Conv2d(widths[-1], 3, 3, 1, 1), nn.Tanh())


class Projection(nn.Module):
    """Frozen features, mixed at random across channels and then across scales."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = timm.create_model(
            "resnet18.tv_in1k", pretrained=True, features_only=True, out_indices=(1, 2, 3, 4)
        )
        stages = zip(self.backbone.feature_info.channels(), MIXED_WIDTHS, strict=True)
        self.channels = nn.ModuleList(nn.Conv2d(given, mixed, 1) for given, mixed in stages)
        self.widths = (MIXED_WIDTHS[0], *MIXED_WIDTHS[:-1])
        pairs = zip(MIXED_WIDTHS, self.widths, strict=True)
        self.scales = nn.ModuleList(nn.Conv2d(mixed, out, 3, 1, 1) for mixed, out in pairs)
        self.eval().requires_grad_(False)

    def forward(self, images: Tensor) -> list[Tensor]:
        images = interpolate(images, SEEN_AT, mode="bilinear")
        stages = zip(self.backbone((images + 0.1) / 0.45), self.channels, self.scales, strict=True)
        maps, deeper = [], None
        for features, across_channels, across_scales in reversed(list(stages)):
            x = across_channels(features)
            if deeper is not None:
                x = x + interpolate(deeper, scale_factor=2, mode="bilinear")
            maps.append(deeper := across_scales(x))
        return maps[::-1]


def discriminator_for(channels: int, side: int) -> nn.Module:
    layers: list[nn.Module] = []
    while not layers or side > 4:
        halves = side > 4
        conv = nn.Conv2d(channels, 128, 3 + halves, 1 + halves, 1, bias=False)
        layers += [spectral_norm(conv), nn.BatchNorm2d(128), nn.LeakyReLU(0.2)]
        channels, side = 128, side // 2
    return nn.Sequential(*layers, spectral_norm(nn.Conv2d(128, 1, 1)), nn.Flatten())


def augmented(images: Tensor) -> Tensor:
    """Colour, translation and cutout (Zhao et al. 2020)."""
    count, _, side, _ = images.shape
    brightness, saturation, contrast = torch.rand(3, count, 1, 1, 1)
    x = images + brightness - 0.5
    x = torch.lerp(x.mean(1, keepdim=True), x, 2 * saturation)
    x = torch.lerp(x.mean((1, 2, 3), keepdim=True), x, contrast + 0.5)
    padded, corners = pad(x, [side // 8] * 4), torch.randint(side // 4 + 1, [count, 2])
    crops = zip(padded, corners, strict=True)
    x = torch.stack([one[:, top : top + side, left : left + side] for one, (top, left) in crops])
    rows, columns = (torch.arange(side) - side * torch.rand(2, count, 1)).abs() < side / 4
    return x * ~(rows[:, None, :, None] & columns[:, None, None, :])


def main(images_path: str, seconds: str, samples_path: str) -> None:
    torch.manual_seed(0)
    images = torch.from_numpy(np.load(images_path)).permute(0, 3, 1, 2) / 127.5 - 1
    generator, projection = generator_for(images.shape[2]), Projection()
    judges = nn.ModuleList(
        discriminator_for(width, SEEN_AT // 2 ** (stage + 2))
        for stage, width in enumerate(projection.widths)
    )
    for network in (generator, projection, judges):
        network.to(memory_format=torch.channels_last)
    average = copy.deepcopy(generator)
    optimizers = {
        n: torch.optim.Adam(n.parameters(), 2e-4, (0.0, 0.99)) for n in (generator, judges)
    }

    def logits(maps: list[Tensor]) -> Tensor:
        return torch.cat([judge(one) for judge, one in zip(judges, maps, strict=True)], 1)

    def descend(network: nn.Module, loss: Tensor) -> None:
        optimizers[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        optimizers[network].step()

    steps, deadline = 0, time.process_time() + float(seconds)
    while time.process_time() < deadline:
        real = projection(augmented(images[torch.randint(len(images), [BATCH])]))
        # One pass through the backbone serves both updates, as it does in ours.
        fake = projection(augmented(generator(torch.randn(BATCH, LATENT, 1, 1))))
        detached = [one.detach() for one in fake]
        descend(judges, relu(1 - logits(real)).mean() + relu(1 + logits(detached)).mean())
        descend(generator, -logits(fake).mean())
        steps += 1
        with torch.no_grad():
            for kept, weight in zip(average.parameters(), generator.parameters(), strict=True):
                kept.lerp_(weight, 1 / (1 + 0.05 * steps))
    with torch.no_grad():  # with batch statistics, which the averaged weights have no others of
        samples = (average(torch.randn(1_000, LATENT, 1, 1)) + 1) * 127.5
    np.save(samples_path, samples.round().byte().permute(0, 2, 3, 1).numpy())


if __name__ == "__main__":
    main(*sys.argv[1:])
