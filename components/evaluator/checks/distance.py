"""The checks on the Fréchet distance: good enough, and no worse than what is served."""

from components.evaluator.evidence import Distances, Rivalry
from components.settings import GateSettings
from components.verdict import Check, near_to

_QUALITY_SHARE = 1 / 3  # of the way from the floor to a Gaussian's distance
STANDARD_ERRORS = 2.5
_ROUNDING = 1e-6  # a distance below this is zero
_MOST_SLIDE = 1.5  # tolerances that a run of pushes may lose in all

LONGER = "Train for longer (train.minutes or train.steps)."
LONGER_OR_ACCEPT = "Train for longer, or raise gate.{} if the loss is acceptable."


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


def tolerance(rivalry: Rivalry, settings: GateSettings) -> float:
    return STANDARD_ERRORS * rivalry.error if settings.tolerance == "auto" else settings.tolerance


def slide_after(rivalry: Rivalry, settings: GateSettings) -> float:
    """How far behind the best model so far this one would be, in tolerances.

    In tolerances, because a distance would lose its meaning with another extractor or count.
    """
    loss, whole = rivalry.candidate - rivalry.baseline, tolerance(rivalry, settings)
    return max(0.0, rivalry.slide + loss / whole) if whole > 0 else 0.0


def better_or_worse(rivalry: Rivalry) -> str:
    loss = rivalry.candidate - rivalry.baseline
    return f"it is {'worse' if loss > 0 else 'better'} by {abs(loss):.3g}"


def baseline(rivalry: Rivalry, settings: GateSettings) -> Check:
    own, served, _, slide, title, aside = rivalry
    whole = tolerance(rivalry, settings)
    limit = whole * min(1.0, max(0.0, _MOST_SLIDE - slide))
    saw = (
        f"It scores {own:.1f}, and {title} scores {served:.1f} on the same images and seeds: "
        f"{better_or_worse(rivalry)}."
    )
    if limit < whole:
        saw += f" Earlier pushes have used up {whole - limit:.2g} of the tolerance."
    saw = f"{saw} {aside}".strip()
    fix = LONGER_OR_ACCEPT.format("tolerance")
    check = Check.at_most("baseline", own - served, limit, saw, fix)
    return check.loosened_if(whole > STANDARD_ERRORS * rivalry.error)
