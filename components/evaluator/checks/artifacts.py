"""The check on faults that the samples share and the data does not."""

import math
from collections.abc import Mapping

from components.evaluator.checks.advice import LONGER
from components.evaluator.evidence import Artifact
from components.settings import GateSettings
from components.verdict import Check

# Where each becomes plain at a glance (benchmarks/artifact_strengths.py).
_MARGINS = {
    "mark": 35,
    "texture": 4.5,
    "lines": 0.25,
    "blocks": 0.5,
    "few_tones": 0.15,
    "pile": 0.1,
}
_NOISE = 1.5  # times what held-out images score, which is all sampling noise
_WARNED_OF = 0.6  # of the limit
_FIX = (
    "Look at the samples in the report. For a model from elsewhere, check how its output is "
    f"saved. {LONGER}"
)


def _seen(name: str, found: Artifact) -> str:
    size, where, real = found
    if name == "mark":
        what = f"a fixed mark or border of {size:.1f} levels, at row {where[0]}, column {where[1]}"
    elif name == "texture":
        kind = f"a pattern that repeats every {where[0]:.2g} px" if where else "noise"
        what = f"{kind}, {size:.1f} levels strong"
    elif name == "lines":
        what = f"blocks or bands, whose edges stand out by {size:.0%}"
    elif name == "blocks":
        what = f"JPEG blocks, whose edges stand out by {size:.0%}"
    elif name == "few_tones":
        what = f"too few tones, with {size:.0%} more of their values bunched than in the data"
    else:
        tone = {0: "black", 255: "white"}.get(round(where[0]), f"level {where[0]:.0f}")
        what = f"clipping, with {size:.0%} more of their values at {tone} than in the data"
    return f"{what} ({real:{'.1f' if _MARGINS[name] > 1 else '.0%'}} for held-out images)"


def limit(name: str, real: float, settings: GateSettings) -> float:
    scale = 1 if settings.max_artifacts == "auto" else settings.max_artifacts
    return math.hypot(scale * _MARGINS[name], _NOISE * real)


def artifacts(found: Mapping[str, Artifact], settings: GateSettings) -> Check:
    """One fault may show in several statistics. The sentence has them all, the value's first."""
    limits = {name: limit(name, one.real, settings) for name, one in found.items()}
    nears = {
        name: max(_WARNED_OF * most, min(most, _NOISE * found[name].real))
        for name, most in limits.items()
    }

    def gravity(name: str) -> tuple[bool, bool, bool, float]:
        """A mark comes first, since its sharp outline shows in the other statistics."""
        size = found[name].size
        fails = not size <= limits[name]
        return fails, size > nears[name], fails and name == "mark", size / limits[name]

    worst, *others = sorted(found, key=gravity, reverse=True)
    seen = [_seen(name, found[name]) for name in (worst, *(n for n in others if gravity(n)[1]))]
    start = "The samples share" if gravity(worst)[1] else "No shared fault is plain. Nearest is"
    saw = f"{start} {'; and '.join(seen)}."
    check = Check.at_most("artifacts", found[worst].size, limits[worst], saw, _FIX, nears[worst])
    return check.loosened_if(settings.max_artifacts != "auto" and settings.max_artifacts > 1)
