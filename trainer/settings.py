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
    """Makes a part of the config read-only, and refuses unknown keys in it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TrainSettings(Section):
    """Holds the `train` section of the config."""

    minutes: Positive = 10
    """The time spent training, without compilation. A resumed run gets what is left."""
    steps: Count | None = None
    """A number of generator updates. It replaces `minutes`, and makes the run reproducible."""
    batch_size: Annotated[Integer, Field(ge=2, le=65_536)] | Auto = "auto"
    """The batch over all replicas, which must divide evenly among them. See [automatic
    sizes](training.md#automatic-sizes)."""
    seed: Annotated[Integer, Field(ge=0, lt=2**31)] = 0
    """It sets the first weights, the order of the data and the noise."""

    constraint: Literal["gradient_penalty", "weight_clipping"] = "gradient_penalty"
    """`gradient_penalty`, or `weight_clipping` for the original WGAN."""
    penalty_weight: Positive = 10
    """The weight λ of the gradient penalty."""
    penalty_every: Annotated[Count, Field(le=16)] = 4
    """The penalty is computed on one example in this many. The paper uses 1."""
    clip: Positive = 0.01
    """The bound on each critic weight, under clipping."""
    critic_steps: Annotated[Count, Field(le=20)] | Auto = "auto"
    """Critic updates for each generator update. `auto` is 1 with feature critics, 2 without them,
    and 5 under clipping."""
    optimizer: Literal["auto", "orthogonal", "adam", "rmsprop", "sgd"] = "auto"
    """`orthogonal`, `adam`, `rmsprop` or `sgd`. `auto` is [`orthogonal`](method.md#the-recipe), but
    `adam` for your own networks and `rmsprop` under clipping."""
    learning_rate: Positive | Auto = "auto"
    """`auto` is 1.3e-3 with feature critics, 2e-3 without them, 2e-4 for your own networks, and
    5e-5 under clipping. With feature critics, it grows with
    [the batch](training.md#automatic-sizes)."""
    critic_learning_rate: Positive | Auto = "auto"
    """`auto` follows `learning_rate`. If both are `auto` and there are feature critics, every
    critic uses 1e-3."""
    edge_weight: Annotated[Number, Field(ge=0, le=16)] | Auto = "auto"
    """[How much fine detail counts](method.md#the-recipe). `auto` is 1, or 0 under clipping."""
    decay: Share = 0.5
    """Both learning rates fall to zero over this last share of the run."""

    network: str = "convolutional"
    """`convolutional`, `residual`, or
    [`package.module:function`](training.md#your-own-networks)."""
    generation: Count | Auto = "auto"
    """The [generation](training.md#generations) of that network. `auto` is the newest."""
    features: Literal["auto", "none", "resnet18"] = "auto"
    """`resnet18` adds [feature critics](method.md#feature-critics) and [codes](method.md#codes),
    and `none` does not. `auto` is `resnet18` for the default networks, unless weights are
    clipped."""
    width: Annotated[Count, Field(le=512)] | Auto = "auto"
    """The networks' size, in channels. `auto` follows [the device and the
    budget](training.md#automatic-sizes)."""
    latent_size: Annotated[Count, Field(le=4096)] | Auto = "auto"
    """The length of the latent vector."""
    conditional: bool = False
    """Whether the model takes a class label."""
    balance: Share | Auto = "auto"
    """[How classes are drawn](training.md#classes): 0 as they come, and 1 evenly. `auto` is 0.5."""
    augment: tuple[Augmentation, ...] | Auto = "auto"
    """A list of any of `color`, `translation` and `cutout`, which the critics see in half of their
    images."""
    flip: bool = False
    """Mirrors half of the real images. Unlike `augment`, this shows in the samples."""

    self_correct: bool = True
    """Turns on [self-correction](training.md#self-correction)."""
    max_recoveries: Annotated[Integer, Field(ge=0)] = 4
    """How often self-correction may return to an earlier state."""
    warm_start: FlagOrPath = False
    """`true` starts from the served model, and a path [from
    another](training.md#starting-from-another-model)."""

    device: Literal["auto", "cpu", "gpu", "tpu"] = "auto"
    """`cpu`, `gpu` or `tpu`. A device that is named and absent is an error."""
    replicas: Annotated[Count, Field(le=4096)] | Auto = "auto"
    """`auto` is every accelerator, or one CPU. A number on a CPU uses logical devices."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """`float32` or `bfloat16`. `auto` is `bfloat16` only on a TPU."""
    xla: bool | Auto = "auto"
    """`auto` is on for accelerators, and off for a CPU, where XLA is much slower."""
    steps_per_call: Count | Auto = "auto"
    """Steps between returns to the host. `auto` is 100 on an accelerator, and at most 50 on a
    CPU."""
    checkpoint_seconds: Positive = 20
    """The least time between checkpoints."""
    memory_mb: Positive = 1024
    """A larger data set is streamed, this much at a time."""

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
        """Returns the settings that define a run. The others say where it runs, and may change."""
        placement = {"device", "replicas", "xla", "checkpoint_seconds"}
        unused = {"minutes"} if self.steps else set()
        counted = _FIRST_SETTINGS | self.model_dump(exclude_defaults=True).keys()
        return self.model_dump(mode="json", include=counted - placement - unused)


def is_flag(value: Any) -> bool:
    """Returns whether `train.warm_start` takes the value for true or false, and not for a path."""
    with contextlib.suppress(ValueError):
        return isinstance(TypeAdapter(FlagOrPath).validate_python(value), bool)
    return False


def uneven_batch(batch_size: int | Auto, replicas: int) -> str | None:
    """Returns an error message if the batch does not split evenly over the replicas, or None.

    `auto` always splits evenly.
    """
    if batch_size == "auto" or batch_size % replicas == 0:
        return None
    return (
        f"train.batch_size ({batch_size}) must be a multiple of the number of replicas "
        f"({replicas}); try {replicas * -(-batch_size // replicas)}"
    )
