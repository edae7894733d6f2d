"""The checks on the Fréchet distance: good enough, and no worse than what is served.

`second_opinion` asks both again, under a network that training never saw.
"""

from components.evaluator.checks import labels
from components.evaluator.checks.advice import LONGER
from components.evaluator.evidence import BaselineComparison, Distances, Opinion
from components.settings import GateSettings
from components.verdict import Check, near_to, nearest_its_limit

_QUALITY_SHARE = 1 / 3  # of the way from the floor to a Gaussian's distance
STANDARD_ERRORS = 2.5
_ROUNDING = 1e-6  # a distance below this is zero
_MOST_SLIDE = 1.5  # tolerances that a run of pushes may lose in all

_OR_ACCEPT = LONGER + " If the loss is acceptable, raise gate.{}."


def senseless(distances: Distances, setting: str | None = "max_fid") -> str | None:
    """Why these distances are no yardstick. `setting` is the limit that they have to set."""
    _, floor, gaussian = distances
    if floor < _ROUNDING:
        return (
            "Training and held-out images are at a distance of 0, which different images never "
            "are. Check that they differ, and that the extractor's weights are whole."
        )
    if setting and gaussian <= floor:
        return (
            f"Gaussian noise scores {gaussian:.1f}, no worse than real images at {floor:.1f}, so "
            f"there is no limit to set between them. Check the data, or set gate.{setting}."
        )
    return None


def quality(distances: Distances, settings: GateSettings) -> Check:
    distance, floor, gaussian = distances
    saw = (
        f"The distance to held-out images is {distance:.1f}; real images score {floor:.1f} and "
        f"Gaussian noise with their colours {gaussian:.1f}."
    )
    automatic = floor + _QUALITY_SHARE * (gaussian - floor)
    limit = automatic if settings.max_fid == "auto" else settings.max_fid
    if why := senseless(distances, None if settings.max_fid != "auto" else "max_fid"):
        return Check.failed("quality", why)
    check = Check.at_most("quality", distance, limit, saw, LONGER, near_to(limit, floor))
    return check.loosened_if(limit > automatic)


def tolerance(comparison: BaselineComparison, settings: GateSettings) -> float:
    return (
        STANDARD_ERRORS * comparison.error if settings.tolerance == "auto" else settings.tolerance
    )


def slide_after(comparison: BaselineComparison, settings: GateSettings) -> float:
    """How far behind the best model so far this one would be, in tolerances.

    In tolerances, because a distance would lose its meaning with another extractor or count.
    """
    loss, whole = comparison.candidate - comparison.baseline, tolerance(comparison, settings)
    return max(0.0, comparison.slide + loss / whole) if whole > 0 else 0.0


def better_or_worse(comparison: BaselineComparison) -> str:
    loss = comparison.candidate - comparison.baseline
    return f"it is {'worse' if loss > 0 else 'better'} by {abs(loss):.3g}"


def baseline(comparison: BaselineComparison, settings: GateSettings) -> Check:
    own, served, _, slide, title, aside, recognition = comparison
    whole = tolerance(comparison, settings)
    limit = whole * min(1.0, max(0.0, _MOST_SLIDE - slide))
    saw = (
        f"It scores {own:.1f}, and {title} scores {served:.1f} on the same images and seeds: "
        f"{better_or_worse(comparison)}."
    )
    if limit < whole:
        saw += f" Earlier pushes have used up {whole - limit:.2g} of the tolerance."
    saw = f"{saw} {aside}".strip()
    fix = _OR_ACCEPT.format("tolerance")
    check = Check.at_most("baseline", own - served, limit, saw, fix)
    classes = labels.kept_from_baseline(recognition, title, settings).values()
    if check.status == "passed" and (lost := [one for one in classes if one.status == "failed"]):
        check = nearest_its_limit(lost)
    is_loosened = whole > STANDARD_ERRORS * comparison.error
    return check.loosened_if(is_loosened or any(one.is_loosened for one in classes))


# Of the way from the floor to a Gaussian's distance. DINOv2 is far harder to please: a model of
# pixels alone that just meets `quality`'s third stands here.
_SHARE = 0.5


def second_opinion(opinion: Opinion, settings: GateSettings) -> Check:
    parts = [_quality(opinion, settings)]
    if opinion.comparison:
        parts.append(_baseline(opinion.comparison, settings))
    return nearest_its_limit(parts)


def _quality(opinion: Opinion, settings: GateSettings) -> Check:
    own, floor, gaussian = opinion.distances
    automatic, is_stated = floor + _SHARE * (gaussian - floor), settings.second_max_fid != "auto"
    limit = automatic if settings.second_max_fid == "auto" else settings.second_max_fid
    if why := senseless(opinion.distances, None if is_stated else "second_max_fid"):
        return Check.failed("second_opinion", f"Under DINOv2: {why}")
    saw = (
        f"Under DINOv2, which training never saw, the distance is {own:.0f}; real images score "
        f"{floor:.0f} and Gaussian noise {gaussian:.0f}."
    )
    check = Check.at_most("second_opinion", own, limit, saw, LONGER, near_to(limit, floor))
    return check.loosened_if(limit > automatic)


def _baseline(comparison: BaselineComparison, settings: GateSettings) -> Check:
    stated = settings.second_tolerance
    automatic = STANDARD_ERRORS * comparison.error
    limit = automatic if stated == "auto" else stated
    saw = (
        f"Under DINOv2, which training never saw, it scores {comparison.candidate:.0f} and "
        f"{comparison.title} scores {comparison.baseline:.0f}: {better_or_worse(comparison)}."
    )
    fix = _OR_ACCEPT.format("second_tolerance")
    check = Check.at_most(
        "second_opinion", comparison.candidate - comparison.baseline, limit, saw, fix
    )
    return check.loosened_if(limit > automatic)
