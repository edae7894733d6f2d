"""The rules by which a run corrects itself or recovers."""

import math
from dataclasses import dataclass

from trainer.loop.checkpoints import TrainState
from trainer.record import Event
from trainer.settings import TrainSettings

# The critic's gradient norm settles near 1 + W/2λ, so λ is what moves it within this band.
NORM_BAND = (1.1, 2.0)
_TARGET_NORM = 1.2
_USUAL_WEIGHT, _HIGHEST_WEIGHT = 10.0, 10_000.0  # λ is lowered no further than the first
_LARGEST_FALL, _LARGEST_RISE = 10, 1_000  # factors, in one adjustment
MOST_ADJUSTMENTS = 20
# Past this norm, a weight that suits the data would meet the critic as a blow: start over.
RUNAWAY_NORM = 5.0


@dataclass(frozen=True)
class Breakdown:
    """Describes how training broke down, and by what factor to cut the learning rates."""

    kind: str  # not_finite or diverged
    reason: str
    rate_factor: float


BAD_WEIGHT = Breakdown("not_finite", "a weight became NaN or infinite", 0.5)


def find_breakdown(figures: Event) -> Breakdown | None:
    """Returns the breakdown that a call's figures show, a non-finite or diverged loss, or None."""
    loss = figures["critic_loss"]
    if not math.isfinite(loss + figures["generator_loss"]):
        return Breakdown("not_finite", "a loss became NaN or infinite", 0.5)
    # A critic that ignores its input has a loss of λ. One that does far worse has come apart.
    times_worse = loss / max(figures["penalty_weight"], _USUAL_WEIGHT)
    if "penalty" not in figures or times_worse <= 2:
        return None
    # Too small a cut would leave a rate that ruins the generator without ever diverging.
    rate_factor = 0.2 if times_worse < 100 else 0.05
    return Breakdown("diverged", f"the critic diverged, with a loss of {loss:.3g}", rate_factor)


def better_penalty_weight(figures: Event) -> float | None:
    """Returns a penalty weight that brings the gradient norm back into its band, or None."""
    weight, norm = figures["penalty_weight"], figures["gradient_norm"]
    factor = min(_LARGEST_RISE, max(1 / _LARGEST_FALL, (norm - 1) / (_TARGET_NORM - 1)))
    if norm > NORM_BAND[1] and weight < _HIGHEST_WEIGHT:
        return min(_HIGHEST_WEIGHT, weight * factor)
    if norm < NORM_BAND[0] and weight > _USUAL_WEIGHT:
        return max(_USUAL_WEIGHT, weight * factor)
    return None


@dataclass(frozen=True)
class Correction:
    """Describes one change that self-correction makes to a run."""

    kind: str
    what: str
    goes_back: bool  # to the last good state

    def fields(self, state: TrainState) -> Event:
        """Returns the fields of the record's `intervention` event, with its message."""
        message = f"Step {state.step}: {self.what}."
        now = {"penalty_weight": state.penalty_weight, "rate_scale": state.rate_scale}
        if self.goes_back:
            what = "The model is that of" if self.kind == "collapse" else "Training returns to"
            message += f" {what} step {state.good_step}."
            now["back_to_step"] = state.good_step
        return {"kind": self.kind, "message": message, **now}


def adjust_penalty(state: TrainState, figures: Event) -> Correction | None:
    """Changes `state`'s penalty weight if need be, and returns that correction, or None."""
    weight, norm = better_penalty_weight(figures), figures["gradient_norm"]
    if weight is None or state.adjustments >= MOST_ADJUSTMENTS:
        return None
    what = (
        f"the gradient norm was {norm:.2f}, so the penalty weight goes from "
        f"{state.penalty_weight:.4g} to {weight:.4g}"
    )
    state.penalty_weight = weight
    state.adjustments += 1
    return Correction("penalty_weight", what, goes_back=norm > RUNAWAY_NORM)


def recover(state: TrainState, breakdown: Breakdown, settings: TrainSettings) -> Correction | None:
    """Cuts `state`'s learning rates after a breakdown, and returns that correction.

    Returns None if self-correction is off, or no recovery is left.
    """
    if not settings.self_correct or state.recoveries >= settings.max_recoveries:
        return None
    state.recoveries += 1
    state.rate_scale *= breakdown.rate_factor
    what = f"{breakdown.reason}, so the learning rate is scaled by {state.rate_scale:.3g}"
    return Correction(breakdown.kind, what, goes_back=True)


def failure(state: TrainState, breakdown: Breakdown) -> str:
    """Returns the message for a run that broke down and cannot recover."""
    tried = f", after {state.recoveries} recoveries" if state.recoveries else ""
    return (
        f"Training failed at step {state.step}{tried}: {breakdown.reason}. "
        "Try a lower train.learning_rate."
    )
