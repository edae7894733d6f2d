"""The checks on the samples' pixels. Each default limit is what held-out images score, plus the
margin that separates an imperfect model from a broken one (benchmarks/gate_zoo.py)."""

from collections.abc import Mapping

from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit
from trainer.settings import Auto

Figures = Mapping[str, float]

_MARGINS = {"junk": 0.04, "blurred": 0.3, "color_shift": 0.08, "copies": 0.04}
_THINNEST_REGION_SHARE = 0.5  # of what held-out images score
_THINNEST_REGION_CAP = 0.6  # a few held-out images score high, as their standard error is large


def _limit(setting: float | Auto, figures: Figures, name: str) -> float:
    usual = figures[f"real_{name}"] + figures.get(f"{name}_allowance", 0)
    return usual + _MARGINS[name] if setting == "auto" else setting


def _seen(figures: Figures, name: str, what: str) -> str:
    return f"{figures[name]:.1%} of {what} ({figures[f'real_{name}']:.1%} for held-out images)."


def realism(figures: Figures, settings: GateSettings) -> Check:
    faults = (
        (
            "junk",
            settings.max_junk,
            "samples look like nothing in the data",
            "Look at the samples; train for longer or with a lower rate.",
        ),
        (
            "blurred",
            settings.max_blurred,
            "samples have less detail than nearly all real images",
            "They are blurred: train for longer, or raise train.edge_weight.",
        ),
        (
            "color_shift",
            settings.max_color_shift,
            "the pixels have colours that the data lacks or has less of",
            "Check the order and range of the channels, or train for longer.",
        ),
    )
    return nearest_its_limit(
        [
            Check.at_most(
                "realism",
                figures[name],
                _limit(setting, figures, name),
                _seen(figures, name, what),
                fix,
            )
            for name, setting, what, fix in faults
        ]
    )


def coverage(figures: Figures, settings: GateSettings) -> Check:
    own, real = figures["thinnest_region"], figures["real_thinnest_region"]
    automatic = _THINNEST_REGION_SHARE * min(real, _THINNEST_REGION_CAP)
    return Check.at_least(
        "coverage",
        own,
        automatic if settings.min_coverage == "auto" else settings.min_coverage,
        f"The least visited part of the data gets {own:.0%} of its share of samples "
        f"({real:.0%} for held-out images).",
        "Part of the data is missing from the samples: train for longer, or set train.conditional.",
    )


def memorization(figures: Figures, settings: GateSettings) -> Check:
    return Check.at_most(
        "memorization",
        figures["copies"],
        _limit(settings.max_copies, figures, "copies"),
        _seen(figures, "copies", "samples sit very close to one training image"),
        "It copies its training data: add images, set train.augment, or train less.",
    )
