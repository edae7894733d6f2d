"""The built-in networks' generations, and what `auto` means for the default one.

A checkpoint holds its generation and its whole recipe, so these defaults may be tuned. A change to
the layers is a new generation, and the one before it then moves to `released`.
"""

import functools
from dataclasses import replace
from typing import Literal

from trainer.common.errors import InputError
from trainer.networks.design import (
    BackboneDesign,
    Design,
    Pairing,
    Sizes,
    Task,
    root_of_batch,
    translation_if_often_seen,
)
from trainer.networks.pretrained import hub

NEWEST = {"convolutional": 4, "residual": 1}
BUILT_IN_NETWORKS = tuple(NEWEST)

# From these budgets, twice the width gives the better model (benchmarks/long_run.py).
_LONG_MINUTES, _MEASURED_SIDE = 40, 128  # px; a larger image makes fewer steps in that time
_LONG_CPU_STEPS = 10_000
_LONG_ACCELERATOR_STEPS = 25_000  # extrapolated: ten times the images, for four times the weights


def _sizes(cpu_batch_size: int, task: Task) -> Sizes:
    """Larger batches than these learn less from each image (benchmarks/accelerator_sizes.py)."""
    return Sizes(cpu_batch_size, 16, 64) if task.on_cpu else Sizes(32, 32, 128)


def _sizes_for_budget(task: Task) -> Sizes:
    """A narrow model learns sooner, and then stops improving."""
    if task.steps:
        is_long = task.steps >= (_LONG_CPU_STEPS if task.on_cpu else _LONG_ACCELERATOR_STEPS)
    else:
        is_long = task.minutes >= _LONG_MINUTES * max(1, task.side / _MEASURED_SIDE) ** 2
    sizes = _sizes(8, task)
    return sizes._replace(width=2 * sizes.width) if is_long else sizes


_ON_PIXELS = Design(
    "trainer.networks.convolutional:build",
    "orthogonal",
    2e-3,
    BackboneDesign(
        hub.TORCHVISION_RESNET,
        "trainer.networks.convolutional:feature_critic",
        blocks=(2, 2, 1),  # after half a stage, the next gets inputs that it never trained on
        doubled_below=48,
        pixel_weight=0.5,
        packed_stem=True,
    ),
    cost=3,
    sizes=functools.partial(_sizes, 32),
    augment=translation_if_often_seen,
    augmented_share=0.5,
    balance=0.5,
    shares_samples=True,
)
DEFAULT = replace(
    _ON_PIXELS,
    learning_rate=1.3e-3,
    critic_learning_rate=1e-3,
    rate_factor=root_of_batch,
    critic_steps=1,
    cost=8,
    cost_power=1,
    steps_per_call=50,
    sizes=_sizes_for_budget,
    augment=functools.partial(translation_if_often_seen, cpu_limit=1_500),
    features="resnet18",
    pairing=Pairing(),
    on_pixels=_ON_PIXELS,
)


def newest(network: str) -> int:
    """Returns a built-in network's latest generation, or 1 for a user's own."""
    return NEWEST.get(network, 1)


def generation(network: str, wanted: int | Literal["auto"]) -> int:
    """Returns the wanted generation, or the newest for `auto`."""
    return newest(network) if wanted == "auto" else wanted


def design(network: str, generation: int | None = None) -> Design:
    """Returns the design of a network's generation, by default its newest."""
    generation = generation or newest(network)
    if generation > newest(network):
        raise InputError(
            f"The checkpoint holds generation {generation} of the {network} networks, which only a "
            "newer wgan-pipeline has. Upgrade to open it."
        )
    if (network, generation) == ("convolutional", NEWEST["convolutional"]):
        return DEFAULT

    from trainer.networks.released import designs

    return designs.DESIGNS[network, generation] if network in NEWEST else designs.own(network)
