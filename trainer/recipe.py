"""Turns each `auto` in the settings into a value that suits the data and the device."""

from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from trainer.networks import catalog
from trainer.networks.catalog import Design
from trainer.settings import TrainSettings

ImageShape = tuple[int, int, int]  # height, width, channels
T = TypeVar("T")

SMALL_DATA_SET = 5_000  # training images; with fewer, the critic soon learns them by heart


@dataclass(frozen=True)
class Recipe:
    settings: TrainSettings
    device: str
    generation: int
    critic_steps: int
    optimizer: str
    generator_rate: float
    critic_rate: float
    edge_weight: float
    augment: tuple[str, ...]
    precision: str
    xla: bool
    steps_per_call: int

    @property
    def clipping(self) -> bool:
        return self.settings.constraint == "weight_clipping"

    @property
    def chosen(self) -> dict[str, Any]:
        """By setting, what a resumed run must keep. The rest may follow the machine."""
        kept = ("critic_steps", "optimizer", "edge_weight", "augment")
        rates = {"learning_rate": self.generator_rate, "critic_learning_rate": self.critic_rate}
        return {name: getattr(self, name) for name in kept} | rates

    @property
    def jit_compile(self) -> bool:
        """TPUStrategy compiles the whole step itself, and refuses a nested jit_compile."""
        return self.xla and self.device != "tpu"


def _or(value: T | Literal["auto"], default: T) -> T:
    return default if value == "auto" else value


def _cpu_steps_per_call(
    settings: TrainSettings, shape: ImageShape, critic_steps: int, design: Design
) -> int:
    """A few seconds' worth. Worked out, not timed, so that a resumed run has the same calls."""
    cost = (
        max(1, shape[0] * shape[1] / 32**2)
        * (settings.batch_size / 64)
        * (critic_steps / 2)
        * (settings.width / 32) ** 2
        * design.cost
    )
    return max(1, min(25, round(25 / cost)))


def design_for(settings: TrainSettings, generation: int | None = None) -> Design:
    design = catalog.design(settings.network, generation)
    if settings.constraint == "weight_clipping":  # as in Arjovsky et al. 2017, algorithm 1
        return Design(design.builder, "rmsprop", 5e-5, 5, edge_weight=0.0, cost=design.cost)
    return design


def edge_weight(settings: TrainSettings, design: Design) -> float:
    return _or(settings.edge_weight, design.edge_weight)


def choose(
    settings: TrainSettings,
    shape: ImageShape,
    images: int,
    device: str,
    generation: int | None = None,
) -> Recipe:
    design = design_for(settings, generation)
    critic_steps: int = _or(settings.critic_steps, design.critic_steps)
    rate: float = _or(settings.learning_rate, design.learning_rate)
    on_cpu = device == "cpu"
    return Recipe(
        settings=settings,
        device=device,
        generation=generation or catalog.newest(settings.network),
        critic_steps=critic_steps,
        optimizer=_or(settings.optimizer, design.optimizer),
        generator_rate=rate,
        critic_rate=_or(settings.critic_learning_rate, rate),
        edge_weight=edge_weight(settings, design),
        augment=tuple(_or(settings.augment, ("translation",) if images < SMALL_DATA_SET else ())),
        precision=_or(settings.precision, "bfloat16" if device == "tpu" else "float32"),
        xla=_or(settings.xla, not on_cpu),
        steps_per_call=_or(
            settings.steps_per_call,
            _cpu_steps_per_call(settings, shape, critic_steps, design) if on_cpu else 100,
        ),
    )
