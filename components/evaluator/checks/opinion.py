"""`quality` and `baseline` again, under a network that training never saw."""

from components.evaluator.checks import distance
from components.evaluator.evidence import Opinion, Rivalry
from components.settings import GateSettings
from components.verdict import Check, near_to, nearest_its_limit

# Of the way from the floor to a Gaussian's distance. DINOv2 is far harder to please: a model of
# pixels alone that just meets `quality`'s third stands here.
_SHARE = 0.5


def second_opinion(opinion: Opinion, settings: GateSettings) -> Check:
    parts = [] if "quality" in settings.skip else [_quality(opinion, settings)]
    if opinion.first_rivalry and opinion.rivalry:
        parts.append(_baseline(opinion.first_rivalry, opinion.rivalry, settings))
    return nearest_its_limit(parts)


def _quality(opinion: Opinion, settings: GateSettings) -> Check:
    own, floor, gaussian = opinion.distances
    assert gaussian is not None
    limit = floor + _SHARE * (gaussian - floor)
    if settings.max_fid != "auto":  # which may allow more, as a multiple of the floor
        limit = max(limit, floor * settings.max_fid / opinion.first_distances.floor)
    elif why := distance.senseless(opinion.distances):
        return Check.failed("second_opinion", f"Under DINOv2: {why}")
    saw = (
        f"Under DINOv2, which training never saw, the distance is {own:.0f}; real images score "
        f"{floor:.0f} and Gaussian noise {gaussian:.0f}."
    )
    return Check.at_most("second_opinion", own, limit, saw, distance.LONGER, near_to(limit, floor))


def _baseline(first: Rivalry, second: Rivalry, settings: GateSettings) -> Check:
    # As many standard errors as `baseline` allows.
    limit = second.error * distance.tolerance(first, settings) / max(first.error, 1e-12)
    saw = (
        f"Under DINOv2, which training never saw, it scores {second.candidate:.0f} and "
        f"{first.title} scores {second.baseline:.0f}: {distance.better_or_worse(second)}."
    )
    loss = second.candidate - second.baseline
    return Check.at_most("second_opinion", loss, limit, saw, distance.LONGER_OR_ACCEPT)
