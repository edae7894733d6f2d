"""Applies the rules of `control` to a run's position, within their bounds."""

from dataclasses import dataclass

from trainer.loop import control
from trainer.loop.checkpoints import Position
from trainer.record import Event
from trainer.settings import TrainSettings


@dataclass(frozen=True)
class Correction:
    kind: str
    what: str
    goes_back: bool  # to the last good state

    def fields(self, position: Position) -> Event:
        """For the record."""
        message = f"Step {position.step}: {self.what}."
        now = {"penalty_weight": position.penalty_weight, "rate_scale": position.rate_scale}
        if self.goes_back:
            what = "The model is that of" if self.kind == "collapse" else "Training returns to"
            message += f" {what} step {position.good_step}."
            now["back_to_step"] = position.good_step
        return {"kind": self.kind, "message": message, **now}


def adjust_penalty(position: Position, figures: Event) -> Correction | None:
    weight, norm = control.better_penalty_weight(figures), figures["gradient_norm"]
    if weight is None or position.adjustments >= control.MOST_ADJUSTMENTS:
        return None
    what = (
        f"the gradient norm was {norm:.2f}, so the penalty weight goes from "
        f"{position.penalty_weight:.4g} to {weight:.4g}"
    )
    position.penalty_weight = weight
    position.adjustments += 1
    return Correction("penalty_weight", what, goes_back=norm > control.RUNAWAY_NORM)


def recover(
    position: Position, breakdown: control.Breakdown, settings: TrainSettings
) -> Correction | None:
    """None when no recovery is left."""
    if not settings.self_correct or position.recoveries >= settings.max_recoveries:
        return None
    position.recoveries += 1
    position.rate_scale *= breakdown.rate_factor
    what = f"{breakdown.reason}, so the learning rate is scaled by {position.rate_scale:.3g}"
    return Correction(breakdown.kind, what, goes_back=True)


def failure(position: Position, breakdown: control.Breakdown) -> str:
    tried = f", after {position.recoveries} recoveries" if position.recoveries else ""
    return (
        f"Training failed at step {position.step}{tried}: {breakdown.reason}. "
        "Try a lower train.learning_rate."
    )
