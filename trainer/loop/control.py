"""The schedule and the self-correction rules, as pure functions of what the monitor saw."""

import math
from dataclasses import dataclass

from trainer.record import Event

# The critic's gradient norm settles near 1 + W/2λ, so λ is what moves it within this band.
NORM_BAND = (1.1, 2.0)
_TARGET_NORM = 1.2
_USUAL_WEIGHT, _HIGHEST_WEIGHT = 10.0, 10_000.0  # λ is lowered no further than the first
_LARGEST_FALL, _LARGEST_RISE = 10, 1_000  # factors, in one adjustment
MOST_ADJUSTMENTS = 20
# Past this norm, a weight that suits the data would meet the critic as a blow: start over.
RUNAWAY_NORM = 5.0

_AVERAGE_HORIZON = 0.05  # the averaged generator remembers this share of the steps so far


@dataclass(frozen=True)
class Breakdown:
    kind: str  # not_finite or diverged
    reason: str
    rate_factor: float


BAD_WEIGHT = Breakdown("not_finite", "a weight became NaN or infinite", 0.5)


def rate_schedule(progress: float, decay: float) -> float:
    """Level, then falling in a line to zero over the last `decay` of the budget."""
    return min(1.0, (1 - progress) / decay) if decay else 1.0


def average_rate(step: int) -> float:
    return 1 / (1 + _AVERAGE_HORIZON * step)


def find_breakdown(figures: Event) -> Breakdown | None:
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
    """A weight that brings the gradient norm back into its band, if it has left it."""
    weight, norm = figures["penalty_weight"], figures["gradient_norm"]
    factor = min(_LARGEST_RISE, max(1 / _LARGEST_FALL, (norm - 1) / (_TARGET_NORM - 1)))
    if norm > NORM_BAND[1] and weight < _HIGHEST_WEIGHT:
        return min(_HIGHEST_WEIGHT, weight * factor)
    if norm < NORM_BAND[0] and weight > _USUAL_WEIGHT:
        return max(_USUAL_WEIGHT, weight * factor)
    return None
