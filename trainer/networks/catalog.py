"""Each built-in network's generations, and what `auto` means for each.

A checkpoint says which generation it holds. So a released row never changes, and neither does the
code that it names: a better network or recipe is a new row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from trainer.common.errors import InputError

SMALL_DATA_SET = 5_000  # training images; with fewer, the critic soon learns them by heart


class Task(NamedTuple):
    side: float  # px, of a square with the images' area
    images: int
    on_cpu: bool


class Sizes(NamedTuple):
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


@dataclass(frozen=True)
class Design:
    builder: str  # module:function
    optimizer: str
    learning_rate: float
    critic_steps: int = 2
    edge_weight: float = 1.0  # plain pixel distance hardly counts fine detail
    cost: float = 6  # of a step on a CPU, in steps of the first convolutional network
    sizes: Callable[[Task], Sizes] = lambda task: FIRST_SIZES
    augment: Callable[[Task], tuple[str, ...]] = _first_augment
    features: str = "none"
    shares_samples: bool = False  # a single critic step uses the generator step's own samples


_FIRST, _SECOND = "trainer.networks.generation1", "trainer.networks.generation2"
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
    ("residual", 1): Design(f"{_FIRST}:residual", "orthogonal", 2e-3),
}
BUILT_IN_NETWORKS = tuple(dict.fromkeys(name for name, _ in DESIGNS))


def newest(network: str) -> int:
    return max((generation for name, generation in DESIGNS if name == network), default=1)


def generation(network: str, wanted: int | Literal["auto"]) -> int:
    return newest(network) if wanted == "auto" else wanted


def design(network: str, generation: int | None = None) -> Design:
    """A user's own layers do not equalise their rates, so they get plain Adam and a low rate."""
    if network not in BUILT_IN_NETWORKS:
        return Design(network, "adam", 2e-4)
    if (generation or 1) > newest(network):
        raise InputError(
            f"The checkpoint holds generation {generation} of the {network} networks, which only a "
            "newer wgan-pipeline has. Upgrade to open it."
        )
    return DESIGNS[network, generation or newest(network)]
