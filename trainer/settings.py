"""The `train` section of the config."""

import contextlib
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from trainer.networks.catalog import BUILT_IN_NETWORKS, newest

# These are always part of a run's identity. A later setting is, unless it is at its default.
_FIRST_SETTINGS = {
    "minutes", "steps", "batch_size", "seed", "constraint", "penalty_weight", "penalty_every",
    "clip", "critic_steps", "optimizer", "learning_rate", "critic_learning_rate", "edge_weight",
    "decay", "network", "width", "latent_size", "conditional", "augment", "flip", "self_correct",
    "max_recoveries", "warm_start", "precision", "steps_per_call", "memory_mb",
}  # fmt: skip


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):  # Python would take it for 0 or 1
        raise ValueError("should be a number")
    return value


Auto = Literal["auto"]
Integer = Annotated[int, BeforeValidator(_not_a_flag)]
Number = Annotated[float, BeforeValidator(_not_a_flag)]
Count = Annotated[Integer, Field(ge=1)]
Positive = Annotated[Number, Field(gt=0)]
Share = Annotated[Number, Field(ge=0, le=1)]
FlagOrPath = Annotated[
    bool | Annotated[str, Field(min_length=1)], Field(union_mode="left_to_right")
]
Augmentation = Literal["color", "translation", "cutout"]


class Section(BaseModel):
    """A part of the config: read-only, with no unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TrainSettings(Section):
    minutes: Positive = 10
    steps: Count | None = None  # replaces `minutes`
    batch_size: Annotated[Integer, Field(ge=2, le=65_536)] | Auto = "auto"  # over all replicas
    seed: Annotated[Integer, Field(ge=0, lt=2**31)] = 0

    constraint: Literal["gradient_penalty", "weight_clipping"] = "gradient_penalty"
    penalty_weight: Positive = 10
    penalty_every: Annotated[Count, Field(le=16)] = 4  # examples; the paper penalises at each
    clip: Positive = 0.01
    critic_steps: Annotated[Count, Field(le=20)] | Auto = "auto"
    optimizer: Literal["auto", "orthogonal", "adam", "rmsprop", "sgd"] = "auto"
    learning_rate: Positive | Auto = "auto"
    critic_learning_rate: Positive | Auto = "auto"
    edge_weight: Annotated[Number, Field(ge=0, le=16)] | Auto = "auto"
    decay: Share = 0.5  # the last share of the budget, over which the rates fall to zero

    network: str = "convolutional"
    generation: Count | Auto = "auto"
    features: Literal["auto", "none", "resnet18"] = "auto"
    width: Annotated[Count, Field(le=512)] | Auto = "auto"
    latent_size: Annotated[Count, Field(le=4096)] | Auto = "auto"
    conditional: bool = False
    balance: Share | Auto = "auto"  # 0 draws classes as they come, and 1 draws them evenly
    augment: tuple[Augmentation, ...] | Auto = "auto"
    flip: bool = False

    self_correct: bool = True
    max_recoveries: Annotated[Integer, Field(ge=0)] = 4
    warm_start: FlagOrPath = False  # true is the served model

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    replicas: Annotated[Count, Field(le=4096)] | Auto = "auto"
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    xla: bool | Auto = "auto"
    steps_per_call: Count | Auto = "auto"
    checkpoint_seconds: Positive = 20
    memory_mb: Positive = 1024  # of images; a larger data set is streamed

    @field_validator("network")
    @classmethod
    def _built_in_or_import_path(cls, network: str) -> str:
        module, _, function = network.partition(":")
        if network not in BUILT_IN_NETWORKS and not (module and function):
            raise ValueError(f"should be {', '.join(BUILT_IN_NETWORKS)} or package.module:function")
        return network

    @model_validator(mode="after")
    def _fit_together(self) -> "TrainSettings":
        if self.replicas != "auto" and (problem := uneven_batch(self.batch_size, self.replicas)):
            raise ValueError(problem)
        if self.generation != "auto" and self.generation > (most := newest(self.network)):
            raise ValueError(f"train.generation can be at most {most} for {self.network}")
        if self.features == "resnet18" and self.constraint == "weight_clipping":
            raise ValueError("train.features needs train.constraint to be gradient_penalty")
        if self.balance not in ("auto", 0) and not self.conditional:
            raise ValueError("train.balance needs train.conditional to be true")
        return self

    @property
    def warm_start_path(self) -> str | None:
        return self.warm_start if isinstance(self.warm_start, str) else None

    def identity(self) -> dict[str, Any]:
        """The settings that define a run. The others say where it runs, and may change."""
        placement = {"device", "replicas", "xla", "checkpoint_seconds"}
        unused = {"minutes"} if self.steps else set()
        counted = _FIRST_SETTINGS | self.model_dump(exclude_defaults=True).keys()
        return self.model_dump(mode="json", include=counted - placement - unused)


def is_flag(value: Any) -> bool:
    """Whether `train.warm_start` takes it for true or false, and not for a path."""
    with contextlib.suppress(ValueError):
        return isinstance(TypeAdapter(FlagOrPath).validate_python(value), bool)
    return False


def uneven_batch(batch_size: int | Auto, replicas: int) -> str | None:
    """The complaint, if there is one. `auto` always splits evenly."""
    if batch_size == "auto" or batch_size % replicas == 0:
        return None
    return (
        f"train.batch_size ({batch_size}) must be a multiple of the number of replicas "
        f"({replicas}); try {replicas * -(-batch_size // replicas)}"
    )
