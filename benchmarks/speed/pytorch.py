"""The PyTorch peers. It runs in their own environment, and prints one JSON object."""

import json
import math
import sys

import timm
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn.functional import interpolate, leaky_relu, relu

from benchmarks.speed.pace import per_second

COLOURS, CRITIC_STEPS, PENALTY_WEIGHT, SCORING_BATCH = 8, 2, 10, 32


def levels(side: int, width: int) -> list[int]:
    """The channels after each halving."""
    return [width * min(8, 2**level) for level in range(max(2, math.ceil(math.log2(side / 8))))]


def pixel_norm(x: Tensor) -> Tensor:
    x = x - x.mean(1, keepdim=True)
    return x * torch.rsqrt(x.square().mean(1, keepdim=True) + 1e-6)


class Generator(nn.Module):
    def __init__(self, side: int, channels: int, width: int, latent: int) -> None:
        super().__init__()
        widths, units = levels(side, width)[::-1], 16 * width
        self.shape = (widths[0], side // 2 ** len(widths), side // 2 ** len(widths))
        self.style, self.first = nn.Linear(latent, units), nn.Linear(units, math.prod(self.shape))
        self.scales = nn.ModuleList(nn.Linear(units, inputs) for inputs in widths)
        self.doublings = nn.ModuleList(
            nn.ConvTranspose2d(inputs, outputs, 4, 2, 1)
            for inputs, outputs in zip(widths, [*widths[1:], COLOURS], strict=True)
        )
        self.is_grey = channels == 1
        self.paint = nn.Conv2d(COLOURS, 1, 1) if self.is_grey else nn.Linear(units, COLOURS * 3)

    def forward(self, latents: Tensor) -> Tensor:
        style = pixel_norm(relu(self.style(latents)))
        x = self.first(style).view(-1, *self.shape)
        for scale, doubling in zip(self.scales, self.doublings, strict=True):
            x = relu(x) if doubling is self.doublings[-1] else pixel_norm(relu(x))
            x = doubling(x * (1 + scale(style))[:, :, None, None])
        if self.is_grey:
            return torch.tanh(self.paint(relu(x)))
        shares = (1.5 * x * torch.rsqrt(1 + x.square().mean(1, keepdim=True) / 9)).softmax(1)
        palette = self.paint(style).view(len(x), -1, COLOURS)
        return torch.tanh(palette @ shares.flatten(2)).unflatten(2, x.shape[2:])


class Critic(nn.Module):
    def __init__(self, side: int, channels: int, width: int) -> None:
        super().__init__()
        widths = [2 * width, *levels(side, width)[1:]]
        self.halvings = nn.ModuleList(
            nn.Conv2d(inputs, outputs, 4, 2, 1)
            for inputs, outputs in zip([channels, *widths], widths, strict=False)
        )
        self.hidden = nn.Linear(widths[-1] * (side // 2 ** len(widths)) ** 2, 8 * width)
        self.score = nn.Linear(8 * width, 1)

    def forward(self, x: Tensor) -> Tensor:
        for halving in self.halvings:
            x = leaky_relu(halving(x), -0.5)
        x = x.flatten(1)
        return self.score(leaky_relu(self.hidden(x - x.mean(1, keepdim=True)), -0.5))


def steps(side: int, channels: int, width: int, latent: int, batch: int) -> dict[str, float]:
    generator, critic = Generator(side, channels, width, latent), Critic(side, channels, width)
    optimizers = {
        n: torch.optim.Adam(n.parameters(), 1e-4, (0.0, 0.9)) for n in (generator, critic)
    }
    images = torch.rand(500, channels, side, side) * 2 - 1

    def descend(network: nn.Module, loss: Tensor) -> None:
        optimizers[network].zero_grad()
        loss.backward(inputs=list(network.parameters()))
        optimizers[network].step()

    def step() -> None:
        for _ in range(CRITIC_STEPS):
            real = images[torch.randint(len(images), [batch])]
            with torch.no_grad():
                fake = generator(torch.randn(batch, latent))
            between = torch.lerp(fake, real, torch.rand(batch, 1, 1, 1)).requires_grad_()
            (slopes,) = torch.autograd.grad(critic(between).sum(), between, create_graph=True)
            penalty = (slopes.flatten(1).norm(dim=1) - 1).square().mean()
            descend(critic, critic(fake).mean() - critic(real).mean() + PENALTY_WEIGHT * penalty)
        descend(generator, -critic(generator(torch.randn(batch, latent))).mean())

    weights = sum(weight.numel() for network in optimizers for weight in network.parameters())
    return {"rate": per_second(step), "weights": weights}


@torch.inference_mode()
def scoring(name: str, side: int, weights_path: str) -> dict[str, float]:
    model = timm.create_model(name, num_classes=0).eval()
    save_file(model.state_dict(), weights_path)
    images = torch.randint(256, [SCORING_BATCH, 1, 28, 28], dtype=torch.uint8)

    def score() -> Tensor:
        resized = interpolate(images / 255, (side, side), mode="bilinear")
        return model((resized * 2 - 1).expand(-1, 3, -1, -1))

    return {"rate": per_second(score, len(images))}


if __name__ == "__main__":
    task, *words = sys.argv[1:]
    arguments = (int(word) if word.isdigit() else word for word in words)
    print(json.dumps({"steps": steps, "scoring": scoring}[task](*arguments)))
