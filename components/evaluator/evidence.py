"""All that the gate's rules may look at."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import BaseModel, BeforeValidator

from components.verdict import Check
from trainer.record import Record

Figure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Absent(NamedTuple):
    why: str
    blocks: bool = False  # it should have been there

    def as_check(self, name: str) -> Check:
        return Check.failed(name, self.why) if self.blocks else Check.not_run(name, self.why)


NO_SAMPLES = Absent("There are no samples to judge.")


class Distances(NamedTuple):
    """Fréchet distances to the held-out images."""

    candidate: float
    floor: float
    gaussian: float


class BaselineComparison(NamedTuple):
    candidate: float  # Fréchet distances
    baseline: float
    error: float  # of their difference
    slide: float = 0  # tolerances by which the baseline is already behind the best model so far
    title: str = "the baseline"
    aside: str = ""
    recognition: "Recognition | Absent" = NO_SAMPLES


class Opinion(NamedTuple):
    """The figures under DINOv2."""

    distances: Distances
    comparison: BaselineComparison | None
    samples: int


class Share(NamedTuple):
    samples: float
    real: float  # what held-out images score
    allowance: float = 0  # for sampling noise


class Pixels(NamedTuple):
    junk: Share
    blurred: Share
    color_shift: Share
    thinnest_region: Share
    copies: Share
    edited_copies: Share


class Coverage(NamedTuple):
    thinnest_region: Share
    recognition: "Recognition | Absent"


class Artifact(NamedTuple):
    """One of `traces.MEASURES`, against training images."""

    size: float
    where: tuple[float, ...]
    real: float  # what held-out images score


class Utility(NamedTuple):
    """Balanced accuracies on held-out images, of a classifier that was fitted on each."""

    samples: float
    real: float
    chance: float


class LookAlikes(NamedTuple):
    """How well two classes are told apart: a separation from 0 to 1, and its error."""

    pair: list[int]
    real: np.ndarray
    samples: np.ndarray


class Recognition(NamedTuple):
    """What a classifier of real images takes images for. Arrays are by `classes`."""

    images: Mapping[str, int]  # of each of the data's classes, even those with too few to fit on
    classes: list[str]
    real: np.ndarray  # cross-validated counts, [label, taken for]
    # Of labelled samples:
    samples: np.ndarray | None = None  # as `real`
    look_alikes: Sequence[LookAlikes] = ()
    separations: tuple[np.ndarray, np.ndarray] | None = None  # theirs, and the baseline's
    utility: Utility | None = None
    # Of others:
    shares: np.ndarray | None = None  # of the training images
    taken_for: np.ndarray | None = None  # counts
    mistaken_for: np.ndarray | None = None  # the share of real images, without the class's own


class Progress(BaseModel, extra="allow"):
    step: int
    examples: int
    wasserstein: Figure
    critic_loss: Figure
    critic_loss_deviation: Figure
    generator_loss: Figure
    penalty_weight: Figure
    replica_losses: list[Figure]
    gradient_norm: Figure = math.nan  # not measured under clipping


class ProbeEvent(BaseModel):
    replica_weight_difference: Figure
    wasserstein_train: Figure
    wasserstein_train_error: Figure
    wasserstein_held_out: Figure = math.nan  # unset without held-out images
    wasserstein_held_out_error: Figure = math.nan


class TrainingRecord(BaseModel):
    """The training record, without the stretches that a recovery threw away."""

    constraint: str
    saw_features: bool = False  # in this run, or in one that it started from
    outcome: str
    message: str = ""  # why it failed
    interventions: list[str]  # their kinds
    progress: list[Progress]
    probes: list[ProbeEvent]

    @classmethod
    def of(cls, record: Record) -> "TrainingRecord":
        """Raises a ValidationError where the record lacks a figure."""
        read = {
            "constraint": record.start.get("settings", {}).get("constraint"),
            "saw_features": record.start.get("saw_features", False),
            "interventions": [event.get("kind") for event in record.interventions],
            "progress": record.kept("progress"),
            "probes": record.kept("probe"),
        }
        return cls.model_validate(record.end | read)


class Numbers(NamedTuple):
    training: TrainingRecord | Absent
    finite_pixels: bool
    finite_weights: bool | None  # None where there are none to look at


@dataclass(frozen=True)
class Evidence:
    data: Check | Absent
    distances: Distances | Absent
    comparison: BaselineComparison | Absent
    opinion: Opinion | Absent
    pixels: Pixels | Absent
    artifacts: Mapping[str, Artifact] | Absent
    coverage: Coverage | Absent
    recognition: Recognition | Absent
    metrics: Mapping[str, float] | Absent  # all of the candidate's, by their names in `--json`
    training: TrainingRecord | Absent
    numbers: Numbers
    serving: Absent
