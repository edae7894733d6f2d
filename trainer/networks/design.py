"""What describes one generation of networks, and the training defaults that go with it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

SMALL_DATA_SET = 5_000  # training images; with fewer, the critic soon learns them by heart


class Task(NamedTuple):
    """Holds the facts about the data, device and budget from which `auto` values are chosen."""

    side: float  # px, of a square with the images' area
    images: int
    on_cpu: bool
    minutes: float
    steps: int | None  # they replace the minutes


class Sizes(NamedTuple):
    """Holds a design's default batch size, width and latent size."""

    batch_size: int
    width: int
    latent_size: int


FIRST_SIZES = Sizes(64, 16, 32)


@dataclass(frozen=True)
class BackboneDesign:
    """Says how the feature critics' frozen ResNet-18 is run."""

    repository: str
    critic: str  # module:function, which builds the critic of each stage
    blocks: tuple[int, ...]  # of each stage's two
    doubled_below: int  # px; it sees smaller images at twice their size
    pixel_weight: float  # of distance in pixels, beside that in its features
    packed_stem: bool


@dataclass(frozen=True)
class Pairing:
    """Says how the generator learns to draw each real image from that image's code."""

    feature_weight: float = 0.5  # of the distance to the image in the ResNet's later stages
    pixel_weight: float = 0.15  # of the distance between thumbnails
    jitter: float = 0.3  # the noise on a paired code, in standard deviations
    # The share of a batch that is paired falls from 1 between these steps. It ends between these
    # shares, as the part of the images' features that their codes explain lies between these.
    steps: Sequence[int] = (500, 2_000)
    shares: Sequence[float] = (0.125, 0.875)
    explained: Sequence[float] = (0.35, 0.6)
    # It falls on to the lower share as the times that each image was paired go between these.
    repeats: Sequence[float] = (16, 20)
    code_size: int = 48  # at most; a quarter of the latent vector is always left as noise
    images_per_component: int = 150  # of the prior


def translation_if_small(task: Task) -> tuple[str, ...]:
    """Returns the augmentations for data that a critic could learn by heart."""
    return ("translation",) if task.images < SMALL_DATA_SET else ()


def translation_if_often_seen(task: Task, cpu_limit: int = 1_000) -> tuple[str, ...]:
    """Returns the same, but on a CPU only for a very small set. It shows each image few times."""
    return translation_if_small(task) if task.images < cpu_limit or not task.on_cpu else ()


def root_of_batch(batch_size: int) -> float:
    """Returns the learning rates' factor. A gradient's noise falls with the root of the batch."""
    return min(max(math.sqrt(batch_size / 8), 1), 2)


@dataclass(frozen=True)
class Design:
    """Names one generation's networks, and the training defaults that go with them."""

    builder: str  # module:function
    optimizer: str
    learning_rate: float
    backbone: BackboneDesign
    critic_learning_rate: float | None = None  # where it differs
    rate_factor: Callable[[int], float] = lambda batch_size: 1.0  # of both
    critic_steps: int = 2
    edge_weight: float = 1.0  # plain pixel distance hardly counts fine detail
    cost: float = 6  # of a step on a CPU, in steps of the first convolutional network
    cost_power: int = 2  # of the side and the width; less where the frozen ResNet is most of it
    steps_per_call: int = 25  # on a CPU, at most
    sizes: Callable[[Task], Sizes] = lambda task: FIRST_SIZES
    augment: Callable[[Task], tuple[str, ...]] = translation_if_small
    augmented_share: float = 1.0  # of the images; below 1, no augmentation can hide in the samples
    balance: float = 0.0  # of a conditional model's classes
    features: str = "none"
    pairing: Pairing | None = None  # it needs the features
    shares_samples: bool = False  # a single critic step uses the generator step's own samples
    on_pixels: "Design | None" = None  # the same networks' recipe without feature critics
