"""How the learning rates and the average change over a run. It loads no framework."""

import math

_EMA_HORIZON = 0.05  # the averaged generator remembers this share of the steps so far
_LEAST_WARM_RATE = 0.25


def decay(progress: float, share: float) -> float:
    """Returns the rates' factor: 1, then falling linearly to 0 over the budget's last `share`."""
    return min(1.0, (1 - progress) / share) if share else 1.0


def warm_rate(step: int, earlier_steps: int) -> float:
    """Returns the learning rates' factor after a warm start, which rises from 0.25 towards 1.

    Full rates shake a settled model more than a short run can settle it again. The budget plays no
    part, so a longer run begins as a shorter one does.
    """
    if not earlier_steps:
        return 1.0
    return max(_LEAST_WARM_RATE, math.sqrt(step / (step + earlier_steps)))


def ema_rate(step: int) -> float:
    """Returns how far the averaged generator moves towards the current one at that step."""
    return 1 / (1 + _EMA_HORIZON * step)
