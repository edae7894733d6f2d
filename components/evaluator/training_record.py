"""The figures of a model's training record that the checks read."""

import math
from typing import Annotated

import numpy as np
from pydantic import BaseModel, BeforeValidator

from trainer.record import Record

Figure = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]


class Progress(BaseModel, extra="allow"):
    """One progress report from the training record."""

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
    """One probe from the training record: Wasserstein estimates, and how far replicas differ."""

    replica_weight_difference: Figure
    wasserstein_train: Figure
    wasserstein_train_error: Figure
    wasserstein_held_out: Figure = math.nan  # unset without held-out images
    wasserstein_held_out_error: Figure = math.nan


class TrainingRecord(BaseModel):
    """The training record, without the stretches that a recovery threw away."""

    constraint: str
    outcome: str
    message: str = ""  # why it failed
    interventions: list[str]  # their kinds
    progress: list[Progress]
    probes: list[ProbeEvent]

    @classmethod
    def from_record(cls, record: Record) -> "TrainingRecord":
        """Reads the trainer's record, and raises a ValidationError where it lacks a figure."""
        read = {
            "constraint": record.start.get("settings", {}).get("constraint"),
            "interventions": [event.get("kind") for event in record.interventions],
            "progress": record.kept("progress"),
            "probes": record.kept("probe"),
        }
        return cls.model_validate(record.end | read)


def last_quarter(values: np.ndarray) -> np.ndarray:
    return values[-max(1, len(values) // 4) :]
