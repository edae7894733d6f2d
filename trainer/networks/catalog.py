"""Each built-in network's generations, and what `auto` means for each.

A checkpoint says which generation it holds. So a released row never changes, and neither does the
code that it names: a better network or recipe is a new row.
"""

from dataclasses import dataclass

from trainer.errors import InputError


@dataclass(frozen=True)
class Design:
    builder: str  # module:function
    optimizer: str
    learning_rate: float
    critic_steps: int = 2
    edge_weight: float = 1.0  # plain pixel distance hardly counts fine detail
    cost: float = 6  # of a step on a CPU, in steps of the first convolutional network


_FIRST = "trainer.networks.generation1"
DESIGNS = {
    ("convolutional", 1): Design(f"{_FIRST}:convolutional", "orthogonal", 2e-3, cost=1),
    ("residual", 1): Design(f"{_FIRST}:residual", "orthogonal", 2e-3),
}
BUILT_IN_NETWORKS = tuple(dict.fromkeys(name for name, _ in DESIGNS))


def newest(network: str) -> int:
    return max((generation for name, generation in DESIGNS if name == network), default=1)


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
