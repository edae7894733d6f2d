"""What `auto` means for each earlier generation, and for a user's own networks."""

import functools
from dataclasses import replace

from trainer.networks.design import (
    SMALL_DATA_SET,
    BackboneDesign,
    Design,
    Sizes,
    Task,
    root_of_batch,
    translation_if_often_seen,
)
from trainer.networks.pretrained import hub

_FIRST, _SECOND, _THIRD = (f"{__package__}.generation{number}" for number in (1, 2, 3))
_BACKBONE = BackboneDesign(
    hub.RESNET,
    f"{_SECOND}:feature_critic",
    blocks=(1, 1, 1),
    doubled_below=0,
    pixel_weight=1.0,
    packed_stem=False,
)


def _second_sizes(task: Task) -> Sizes:
    if task.on_cpu:
        return Sizes(16 if task.side < 96 else 8, 16, 64)
    width = 32 if task.images < SMALL_DATA_SET else 64
    return Sizes(256 if task.side < 96 else 128 if task.side < 192 else 64, width, 128)


def _third_sizes(cpu_batch_size: int, task: Task) -> Sizes:
    return Sizes(cpu_batch_size, 16, 64) if task.on_cpu else Sizes(32, 32, 128)


_THIRD_ON_PIXELS = Design(
    f"{_THIRD}:convolutional",
    "orthogonal",
    2e-3,
    BackboneDesign(
        hub.TORCHVISION_RESNET,
        f"{_THIRD}:feature_critic",
        blocks=(2, 2, 1),
        doubled_below=48,
        pixel_weight=0.5,
        packed_stem=True,
    ),
    cost=3,
    sizes=functools.partial(_third_sizes, 32),
    augment=translation_if_often_seen,
    augmented_share=0.5,
    balance=0.5,
    shares_samples=True,
)
DESIGNS = {
    ("convolutional", 1): Design(f"{_FIRST}:convolutional", "orthogonal", 2e-3, _BACKBONE, cost=1),
    ("convolutional", 2): Design(
        f"{_SECOND}:convolutional",
        "orthogonal",
        2e-3,
        _BACKBONE,
        critic_steps=1,
        sizes=_second_sizes,
        augment=translation_if_often_seen,
        features="resnet18",
        shares_samples=True,
    ),
    ("convolutional", 3): replace(
        _THIRD_ON_PIXELS,
        learning_rate=1.3e-3,
        critic_learning_rate=1e-3,
        rate_factor=root_of_batch,
        critic_steps=1,
        cost=8,
        steps_per_call=50,
        sizes=functools.partial(_third_sizes, 8),
        features="resnet18",
        on_pixels=_THIRD_ON_PIXELS,
    ),
    ("residual", 1): Design(f"{_FIRST}:residual", "orthogonal", 2e-3, _BACKBONE),
}


def own(builder: str) -> Design:
    """Returns the design of a user's own networks.

    Their layers do not equalise their rates, so they get plain Adam and a low rate.
    """
    return Design(builder, "adam", 2e-4, _BACKBONE)
