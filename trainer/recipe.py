"""Turns each `auto` in the settings into a value that suits the data and the device."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from trainer.common.pictures import ImageShape
from trainer.networks import catalog
from trainer.networks.design import BackboneDesign, Design, Pairing, Task
from trainer.networks.spec import side_of
from trainer.settings import TrainSettings

if TYPE_CHECKING:  # it loads TensorFlow
    from trainer.data import TrainingData

T = TypeVar("T")

_KEPT = (
    "batch_size", "width", "latent_size", "features",
    "critic_steps", "optimizer", "edge_weight", "augment", "balance",
)  # fmt: skip
_CONSTANTS = ("images", "augmented_share", "shares_samples", "pairing")  # these have no setting


@dataclass(frozen=True)
class Recipe:
    """Holds the training settings with each `auto` resolved for the data and the device."""

    settings: TrainSettings
    device: str
    images: int  # for training, when the run began; it sets the size of the prior
    generation: int
    batch_size: int
    width: int
    latent_size: int
    features: str
    critic_steps: int
    shares_samples: bool
    optimizer: str
    generator_rate: float
    critic_rate: float
    edge_weight: float
    augment: tuple[str, ...]
    augmented_share: float
    balance: float
    pairing: Pairing | None
    precision: str
    xla: bool
    steps_per_call: int

    @property
    def clipping(self) -> bool:
        return self.settings.constraint == "weight_clipping"

    @property
    def backbone(self) -> BackboneDesign | None:
        design = catalog.design(self.settings.network, self.generation)
        return None if self.features == "none" else design.backbone

    @property
    def facts(self) -> dict[str, Any]:
        """Returns the resolved values as plain data, for the training record."""
        return {k: v for k, v in asdict(self).items() if k not in ("settings", "device")}

    @property
    def chosen(self) -> dict[str, Any]:
        """Returns the values that a resumed run must keep. The rest may follow the machine."""
        rates = {"learning_rate": self.generator_rate, "critic_learning_rate": self.critic_rate}
        return {name: self.facts[name] for name in (*_KEPT, *_CONSTANTS)} | rates

    @property
    def summary(self) -> str:
        sees = "pixels" if self.features == "none" else f"pixels and {self.features}'s features"
        augment = " and ".join(self.augment) or "nothing"
        return (
            f"generation {self.generation}, width {self.width}, latent size {self.latent_size}, "
            f"batches of {self.batch_size}, augmented by {augment}; "
            f"the critics see {sees}"
        )

    @property
    def jit_compile(self) -> bool:
        """Returns whether to ask for XLA compilation, which is never on a TPU.

        TPUStrategy compiles the whole step itself, and refuses a nested jit_compile.
        """
        return self.xla and self.device != "tpu"


def for_data(
    settings: TrainSettings,
    data: "TrainingData",
    device: str,
    generation: int | None = None,
    replicas: int = 1,
) -> Recipe:
    """Returns the recipe for this data."""
    return choose(settings, data.train.shape, sum(data.train.counts), device, generation, replicas)


def as_chosen(
    chosen: Mapping[str, Any],
    settings: TrainSettings,
    shape: ImageShape,
    images: int,
    device: str,
    generation: int | None = None,
    replicas: int = 1,
) -> Recipe:
    """Returns the recipe of a run that began with `Recipe.chosen`, whatever today's defaults."""
    stated = {name: value for name, value in chosen.items() if name not in _CONSTANTS}
    recipe = choose(settings.model_copy(update=stated), shape, images, device, generation, replicas)
    constants = {name: chosen[name] for name in _CONSTANTS if name in chosen}
    if pairing := constants.get("pairing"):
        constants["pairing"] = Pairing(**pairing)
    return replace(recipe, **constants)


def _or(value: T | Literal["auto"], default: T) -> T:
    return default if value == "auto" else value


def _cpu_steps_per_call(recipe: Recipe, task: Task, design: Design) -> int:
    """A few seconds' worth. Worked out, not timed, so that a resumed run has the same calls."""
    size = max(1, task.side / 32) * recipe.width / 32
    examples = recipe.batch_size / 64 * recipe.critic_steps / 2
    cost = size**design.cost_power * examples * design.cost
    return max(1, min(design.steps_per_call, round(25 / cost)))


def _design(settings: TrainSettings, generation: int) -> Design:
    design = catalog.design(settings.network, generation)
    clipping = settings.constraint == "weight_clipping"
    usual = "none" if clipping else design.features
    if design.on_pixels and _or(settings.features, usual) == "none":
        design = design.on_pixels
    if clipping:  # as in Arjovsky et al. 2017, algorithm 1
        design = replace(design, optimizer="rmsprop", learning_rate=5e-5, critic_steps=5)
        return replace(design, critic_learning_rate=None, edge_weight=0.0, features="none")
    return design


def backbone_for(settings: TrainSettings) -> BackboneDesign | None:
    """Returns the backbone that a new run's feature critics use, if it has any."""
    design = _design(settings, catalog.generation(settings.network, settings.generation))
    return None if _or(settings.features, design.features) == "none" else design.backbone


def choose(
    settings: TrainSettings,
    shape: ImageShape,
    images: int,
    device: str,
    generation: int | None = None,
    replicas: int = 1,
) -> Recipe:
    """Returns the recipe for that image shape, image count and device, without reading data."""
    generation = generation or catalog.generation(settings.network, settings.generation)
    design = _design(settings, generation)
    task = Task(side_of(shape), images, device == "cpu", settings.minutes, settings.steps)
    sizes = design.sizes(task)
    critic_steps: int = _or(settings.critic_steps, design.critic_steps)
    batch_size: int = _or(settings.batch_size, replicas * math.ceil(sizes.batch_size / replicas))
    factor = design.rate_factor(batch_size)
    rate: float = _or(settings.learning_rate, factor * design.learning_rate)
    usual_critic_rate = factor * (design.critic_learning_rate or design.learning_rate)
    critic_rate = _or(settings.learning_rate, usual_critic_rate)
    recipe = Recipe(
        settings=settings,
        device=device,
        images=images,
        generation=generation,
        batch_size=batch_size,
        width=_or(settings.width, sizes.width),
        latent_size=_or(settings.latent_size, sizes.latent_size),
        features=_or(settings.features, design.features),
        critic_steps=critic_steps,
        shares_samples=design.shares_samples and critic_steps == 1,
        optimizer=_or(settings.optimizer, design.optimizer),
        generator_rate=rate,
        critic_rate=_or(settings.critic_learning_rate, critic_rate),
        edge_weight=_or(settings.edge_weight, design.edge_weight),
        augment=tuple(_or(settings.augment, design.augment(task))),
        augmented_share=design.augmented_share,
        pairing=design.pairing,
        balance=_or(settings.balance, design.balance) if settings.conditional else 0.0,
        precision=_or(settings.precision, "bfloat16" if device == "tpu" else "float32"),
        xla=_or(settings.xla, not task.on_cpu),
        steps_per_call=100,
    )
    usual = _cpu_steps_per_call(recipe, task, design) if task.on_cpu else recipe.steps_per_call
    return replace(recipe, steps_per_call=_or(settings.steps_per_call, usual))
