"""Turns each `auto` in the settings into a value that suits the data and the device."""

from dataclasses import dataclass
from typing import Literal, TypeVar

from trainer.settings import BUILT_IN_NETWORKS, TrainSettings

ImageShape = tuple[int, int, int]  # height, width, channels
T = TypeVar("T")

SMALL_DATA_SET = 5_000  # training images; with fewer, the critic soon learns them by heart


@dataclass(frozen=True)
class Recipe:
    settings: TrainSettings
    device: str
    critic_steps: int
    optimizer: str
    generator_rate: float
    critic_rate: float
    augment: tuple[str, ...]
    precision: str
    xla: bool
    steps_per_call: int

    @property
    def clipping(self) -> bool:
        return self.settings.constraint == "weight_clipping"

    @property
    def jit_compile(self) -> bool:
        """TPUStrategy compiles the whole step itself, and refuses a nested jit_compile."""
        return self.xla and self.device != "tpu"


def _or(value: T | Literal["auto"], default: T) -> T:
    return default if value == "auto" else value


def _cpu_steps_per_call(settings: TrainSettings, shape: ImageShape, critic_steps: int) -> int:
    """A few seconds' worth. Worked out, not timed, so that a resumed run has the same calls."""
    cost = (
        max(1, shape[0] * shape[1] / 32**2)
        * (settings.batch_size / 64)
        * (critic_steps / 2)
        * (settings.width / 32) ** 2
        * (1 if settings.network == "convolutional" else 6)
    )
    return max(1, min(25, round(25 / cost)))


def edge_weight(settings: TrainSettings) -> float:
    """Plain pixel distance hardly counts fine detail, so a critic learns it last."""
    return _or(settings.edge_weight, 0.0 if settings.constraint == "weight_clipping" else 1.0)


def choose(settings: TrainSettings, shape: ImageShape, images: int, device: str) -> Recipe:
    # Clipping keeps the settings of Arjovsky et al. 2017, algorithm 1.
    clipping = settings.constraint == "weight_clipping"
    critic_steps: int = _or(settings.critic_steps, 5 if clipping else 2)
    built_in = settings.network in BUILT_IN_NETWORKS  # only these equalise their layers' rates
    rate: float = _or(settings.learning_rate, 5e-5 if clipping else 2e-3 if built_in else 2e-4)
    optimizer = _or(
        settings.optimizer, "rmsprop" if clipping else "orthogonal" if built_in else "adam"
    )
    on_cpu = device == "cpu"
    return Recipe(
        settings=settings,
        device=device,
        critic_steps=critic_steps,
        optimizer=optimizer,
        generator_rate=rate,
        critic_rate=_or(settings.critic_learning_rate, rate),
        augment=_or(settings.augment, ("translation",) if images < SMALL_DATA_SET else ()),
        precision=_or(settings.precision, "bfloat16" if device == "tpu" else "float32"),
        xla=_or(settings.xla, not on_cpu),
        steps_per_call=_or(
            settings.steps_per_call,
            _cpu_steps_per_call(settings, shape, critic_steps) if on_cpu else 100,
        ),
    )
