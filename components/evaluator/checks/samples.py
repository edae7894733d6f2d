"""The checks on the samples' pixels. Each default limit is what held-out images score, plus the
margin that separates an imperfect model from a broken one (benchmarks/gate_zoo.py)."""

from components.evaluator.checks import labels
from components.evaluator.checks.advice import CONDITIONAL, LONGER
from components.evaluator.evidence import Coverage, Pixels, Recognition, Share
from components.settings import GateSettings
from components.verdict import Check, near_to, nearest_its_limit
from trainer.settings import Auto

_JUNK_MARGIN, _BLURRED_MARGIN, _COLOR_MARGIN, _COPIES_MARGIN = 0.04, 0.3, 0.08, 0.04
_THINNEST_REGION_SHARE = 0.5  # of what held-out images score
_THINNEST_REGION_CAP = 0.6  # a few held-out images score high, as their standard error is large
_AGAINST_GAPS = "Raise train.batch_size, or for objects on a plain ground set train.features=none."


def _few(name: str, share: Share, stated: float | Auto, margin: float, of: str, fix: str) -> Check:
    automatic = share.real + share.allowance + margin
    limit = automatic if stated == "auto" else stated
    saw = f"{share.samples:.1%} of {of} ({share.real:.1%} for held-out images)."
    if stated == "auto" and limit >= 1:
        return Check.failed(
            name,
            f"{saw} That leaves no limit that a model could miss. Check that the held-out images "
            "are of the same kind as the training images.",
        )
    return Check.at_most(
        name, share.samples, limit, saw, fix, near_to(limit, min(limit, share.real))
    ).loosened_if(limit > automatic)


def realism(pixels: Pixels, settings: GateSettings) -> Check:
    return nearest_its_limit([
        _few(
            "realism", pixels.junk, settings.max_junk, _JUNK_MARGIN,
            "samples look like nothing in the data",
            f"Look at the samples, and try a lower train.learning_rate. {LONGER}",
        ),
        _few(
            "realism", pixels.blurred, settings.max_blurred, _BLURRED_MARGIN,
            "samples have less detail than nearly all real images",
            f"Against blur, raise train.edge_weight. {LONGER}",
        ),
        _few(
            "realism", pixels.color_shift, settings.max_color_shift, _COLOR_MARGIN,
            "the pixels have colours that the data lacks or has less of",
            f"Check the order and range of the channels. {LONGER}",
        ),
    ])  # fmt: skip


def coverage(found: Coverage, settings: GateSettings) -> Check:
    own, real, _ = found.thinnest_region
    automatic = _THINNEST_REGION_SHARE * min(real, _THINNEST_REGION_CAP)
    least = automatic if settings.min_coverage == "auto" else settings.min_coverage
    classes = found.recognition
    could_take_classes = isinstance(classes, Recognition) and classes.samples is None
    by_pixels = Check.at_least(
        "coverage",
        own,
        least,
        f"The least visited part of the data gets {own:.0%} of its share of samples "
        f"({real:.0%} for held-out images).",
        f"{_AGAINST_GAPS} {LONGER}" + f" {CONDITIONAL}" * could_take_classes,
    ).loosened_if(least < automatic)
    return nearest_its_limit([by_pixels, *labels.covered(classes, settings).values()])


def memorization(pixels: Pixels, settings: GateSettings) -> Check:
    fix = "Against copying, add images, set train.augment, or train less."
    plain, edited = (
        _few("memorization", share, settings.max_copies, _COPIES_MARGIN, f"samples {what}", fix)
        for share, what in (
            (pixels.copies, "sit very close to one training image"),
            (pixels.edited_copies, "match one training image when shifted, cropped or recoloured"),
        )
    )
    # Where nearly all real images are edits of each other, there is nothing to tell a copy by.
    tells = pixels.edited_copies.real + pixels.edited_copies.allowance + _COPIES_MARGIN < 1
    return nearest_its_limit([plain, edited]) if tells and plain.status == "passed" else plain
