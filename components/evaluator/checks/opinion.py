"""`quality` and `baseline` again, under a network that training never saw."""

from components.evaluator.checks import distance
from components.evaluator.evidence import Opinion, Rivalry
from components.settings import GateSettings
from components.verdict import Check, near_to, nearest_its_limit

# Of the way from the floor to a Gaussian's distance. DINOv2 is far harder to please: a model of
# pixels alone that just meets `quality`'s third stands here.
_SHARE = 0.5


def second_opinion(opinion: Opinion, settings: GateSettings) -> Check:
    parts = [_quality(opinion, settings)]
    if opinion.rivalry:
        parts.append(_baseline(opinion.rivalry, settings))
    return nearest_its_limit(parts)


def _quality(opinion: Opinion, settings: GateSettings) -> Check:
    own, floor, gaussian = opinion.distances
    automatic, is_stated = floor + _SHARE * (gaussian - floor), settings.second_max_fid != "auto"
    limit = automatic if settings.second_max_fid == "auto" else settings.second_max_fid
    if why := distance.senseless(opinion.distances, None if is_stated else "second_max_fid"):
        return Check.failed("second_opinion", f"Under DINOv2: {why}")
    saw = (
        f"Under DINOv2, which training never saw, the distance is {own:.0f}; real images score "
        f"{floor:.0f} and Gaussian noise {gaussian:.0f}."
    )
    check = Check.at_most("second_opinion", own, limit, saw, distance.LONGER, near_to(limit, floor))
    return check.loosened_if(limit > automatic)


def _baseline(rivalry: Rivalry, settings: GateSettings) -> Check:
    stated = settings.second_tolerance
    automatic = distance.STANDARD_ERRORS * rivalry.error
    limit = automatic if stated == "auto" else stated
    saw = (
        f"Under DINOv2, which training never saw, it scores {rivalry.candidate:.0f} and "
        f"{rivalry.title} scores {rivalry.baseline:.0f}: {distance.better_or_worse(rivalry)}."
    )
    fix = distance.LONGER_OR_ACCEPT.format("second_tolerance")
    check = Check.at_most("second_opinion", rivalry.candidate - rivalry.baseline, limit, saw, fix)
    return check.loosened_if(limit > automatic)
