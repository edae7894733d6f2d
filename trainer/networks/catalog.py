"""Each built-in network's generations, and what `auto` means for each.

A checkpoint says which generation it holds. So a released row never changes, and neither does the
code that it names: a better network or recipe is a new row.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from trainer.common.errors import InputError
from trainer.networks.pretrained import hub

_FIRST, _SECOND, _THIRD = (f"trainer.networks.generation{number}" for number in (1, 2, 3))
SMALL_DATA_SET = 5_000  # training images; with fewer, the critic soon learns them by heart


class Task(NamedTuple):
    """Holds the facts about the data and the device from which `auto` values are chosen."""

    side: float  # px, of a square with the images' area
    images: int
    on_cpu: bool


class Sizes(NamedTuple):
    """Holds a design's default batch size, width and latent size."""

    batch_size: int
    width: int
    latent_size: int


FIRST_SIZES = Sizes(64, 16, 32)


def _first_augment(task: Task) -> tuple[str, ...]:
    return ("translation",) if task.images < SMALL_DATA_SET else ()


def _second_augment(task: Task) -> tuple[str, ...]:
    """A CPU shows each image too few times for any but a very small set to be learned by heart."""
    return _first_augment(task) if task.images < 1_000 or not task.on_cpu else ()


def _second_sizes(task: Task) -> Sizes:
    if task.on_cpu:  # many small steps beat few large ones
        return Sizes(16 if task.side < 96 else 8, 16, 64)
    width = 32 if task.images < SMALL_DATA_SET else 64
    return Sizes(256 if task.side < 96 else 128 if task.side < 192 else 64, width, 128)


def _third_sizes(cpu_batch_size: int, task: Task) -> Sizes:
    """Larger batches than these learn less from each image (benchmarks/accelerator_sizes.py)."""
    return Sizes(cpu_batch_size, 16, 64) if task.on_cpu else Sizes(32, 32, 128)


def _third_rate_factor(batch_size: int) -> float:
    """A gradient's noise falls with the root of the batch."""
    return min(max(math.sqrt(batch_size / 8), 1), 2)


@dataclass(frozen=True)
class BackboneDesign:
    """Says how the feature critics' frozen ResNet-18 is run."""

    repository: str = hub.RESNET
    critic: str = f"{_SECOND}:feature_critic"  # of each stage
    blocks: tuple[int, ...] = (1, 1, 1)  # of each stage's two
    doubled_below: int = 0  # px; it sees smaller images at twice their size
    pixel_weight: float = 1.0  # of distance in pixels, beside that in its features
    packed_stem: bool = False


@dataclass(frozen=True)
class Design:
    """Names one generation's networks, and the training defaults that go with them."""

    builder: str  # module:function
    optimizer: str
    learning_rate: float
    critic_learning_rate: float | None = None  # where it differs
    rate_factor: Callable[[int], float] = lambda batch_size: 1.0  # of both
    critic_steps: int = 2
    edge_weight: float = 1.0  # plain pixel distance hardly counts fine detail
    cost: float = 6  # of a step on a CPU, in steps of the first convolutional network
    steps_per_call: int = 25  # on a CPU, at most
    sizes: Callable[[Task], Sizes] = lambda task: FIRST_SIZES
    augment: Callable[[Task], tuple[str, ...]] = _first_augment
    augmented_share: float = 1.0  # of the images; below 1, no augmentation can hide in the samples
    balance: float = 0.0  # of a conditional model's classes
    features: str = "none"
    backbone: BackboneDesign = BackboneDesign()
    shares_samples: bool = False  # a single critic step uses the generator step's own samples
    on_pixels: "Design | None" = None  # the same networks' recipe without feature critics


_THIRD_ON_PIXELS = Design(
    f"{_THIRD}:convolutional",
    "orthogonal",
    2e-3,
    cost=3,
    sizes=functools.partial(_third_sizes, 32),
    augment=_second_augment,
    augmented_share=0.5,
    balance=0.5,
    shares_samples=True,
)
DESIGNS = {
    ("convolutional", 1): Design(f"{_FIRST}:convolutional", "orthogonal", 2e-3, cost=1),
    ("convolutional", 2): Design(
        f"{_SECOND}:convolutional",
        "orthogonal",
        2e-3,
        critic_steps=1,
        cost=6,
        sizes=_second_sizes,
        augment=_second_augment,
        features="resnet18",
        shares_samples=True,
    ),
    ("convolutional", 3): replace(
        _THIRD_ON_PIXELS,
        learning_rate=1.3e-3,
        critic_learning_rate=1e-3,
        rate_factor=_third_rate_factor,
        critic_steps=1,
        cost=8,
        steps_per_call=50,  # as many images as the second's, and so as few probes
        sizes=functools.partial(_third_sizes, 8),
        features="resnet18",
        backbone=BackboneDesign(
            hub.TORCHVISION_RESNET,
            f"{_THIRD}:feature_critic",
            blocks=(2, 2, 1),  # after half a stage, the next gets inputs that it never trained on
            doubled_below=48,
            pixel_weight=0.5,
            packed_stem=True,
        ),
        on_pixels=_THIRD_ON_PIXELS,
    ),
    ("residual", 1): Design(f"{_FIRST}:residual", "orthogonal", 2e-3),
}
BUILT_IN_NETWORKS = tuple(dict.fromkeys(name for name, _ in DESIGNS))


def newest(network: str) -> int:
    """Returns a built-in network's latest generation, or 1 for a user's own."""
    return max((generation for name, generation in DESIGNS if name == network), default=1)


def generation(network: str, wanted: int | Literal["auto"]) -> int:
    """Returns the wanted generation, or the newest for `auto`."""
    return newest(network) if wanted == "auto" else wanted


def design(network: str, generation: int | None = None) -> Design:
    """Returns the design of a network's generation, by default its newest.

    A user's own layers do not equalise their rates, so they get plain Adam and a low rate.
    """
    if network not in BUILT_IN_NETWORKS:
        return Design(network, "adam", 2e-4)
    if (generation or 1) > newest(network):
        raise InputError(
            f"The checkpoint holds generation {generation} of the {network} networks, which only a "
            "newer wgan-pipeline has. Upgrade to open it."
        )
    return DESIGNS[network, generation or newest(network)]
