"""How the learning rates, the average and the pairing change over a run. It loads no framework."""

import math

import numpy as np

from trainer.networks.design import Pairing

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


def paired_share(pairing: Pairing, step: int, explained: float, passes: float) -> float:
    """Returns the share of a batch that the generator draws from real images' codes.

    Where codes explain little of an image, as of a scene, drawing from them soon stops helping,
    and the critics must see what the prior draws. After many `passes` over the data, the generator
    would learn each image by heart. The budget plays no part.
    """
    useful = float(np.interp(explained, pairing.explained, pairing.shares))
    share = float(np.interp(step, pairing.steps, [1, useful]))
    return float(np.interp(useful * passes, pairing.repeats, [share, pairing.shares[0]]))
