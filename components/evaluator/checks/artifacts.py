"""`artifacts`: the samples share no fault, such as a pattern or a mark, that the data lacks."""

import functools
import operator
from collections.abc import Sequence
from dataclasses import replace

from components.evaluator.case import LONGER, Case, Finding
from components.evaluator.metrics import artifacts as traces
from components.evaluator.reference import Collection
from components.evaluator.significance import RATE, Test
from components.settings import GateSettings
from components.transform import split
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
IMAGES = 1_000  # of each set; more would hardly lower the noise in their means
_WARNED_OF = 0.6  # of the limit
# Real images' own excess is all chance. Being the largest of many, it is a few errors in size.
_ERRORS_IN_REAL = 2.5
_FIX = (
    "Look at the samples in the report. For a model from elsewhere, check how its output is "
    f"saved. {LONGER}"
)


def judge(case: Case) -> Finding:
    training = case.real.training
    samples = case.samples("traces", IMAGES, training)
    # No more held-out images than samples, or their noise would set too low a limit.
    held_out = case.images(case.real.held_out, "traces", len(samples))
    # Where subjects are few, held-out ones may happen to be typical. Two halves show more.
    rows = training.shuffled[:IMAGES]
    groups = sorted(set(map(split.group, rows)))
    first = set(groups[::2])
    halves = [
        Collection(training.dataset, [row for row in rows if (split.group(row) in first) == side])
        for side in (True, False)[: len(groups)]
    ]
    parts = [case.images(half, "traces") for half in halves]
    known = functools.reduce(operator.add, parts)
    own, known_traces, unseen, *both = (
        one.means(traces.NAMES) for one in (samples, known, held_out, *parts)
    )
    real = [(unseen, known_traces), (both[0], both[-1]), (both[-1], both[0])]
    count = min(len(set(one.read("groups"))) for one in (held_out, samples))
    return Finding(compare(own, known_traces, real, case.settings, count))


def compare(
    own: traces.Traces,
    known: traces.Traces,
    real_pairs: Sequence[tuple[traces.Traces, traces.Traces]],
    settings: GateSettings,
    groups: int = IMAGES,
) -> Check:
    """Returns the `artifacts` check, from the samples' traces against training images'.

    `real_pairs` show how far real sets differ by chance. One fault may show in several measures.
    """
    scale = 1 if settings.max_artifacts == "auto" else settings.max_artifacts
    tests, seen, warned = {}, {}, {}
    for name, measure in traces.MEASURES.items():
        found, real = measure(own, known), max(measure(*pair).size for pair in real_pairs)
        margin, error = scale * _MARGINS[name], real / _ERRORS_IN_REAL
        rate = RATE / len(_MARGINS)
        tests[name] = Test("artifacts", found.size, 0, margin, error, rate, "", _FIX, groups)
        seen[name] = _seen(name, *found, real)
        # What real images show as well is nothing to warn of.
        warned[name] = max(_WARNED_OF, (1 + real / tests[name].limit) / 2)

    def gravity(name: str) -> tuple[bool, bool, bool, float]:
        """A mark comes first, since its sharp outline shows in the other statistics."""
        test = tests[name]
        shows = test.fails or test.check(warned[name]).is_near_limit
        return test.fails, shows, test.fails and name == "mark", test.value / test.limit

    worst, *others = sorted(tests, key=gravity, reverse=True)
    plain = [seen[name] for name in (worst, *(name for name in others if gravity(name)[1]))]
    start = "The samples share" if gravity(worst)[1] else "No shared fault is plain. Nearest is"
    saw = f"{start} {'; and '.join(plain)}."
    return replace(tests[worst], saw=saw).check(warned[worst]).loosened_if(scale > 1)


def _seen(name: str, size: float, where: tuple[float, ...], real: float) -> str:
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
    return f"{what} ({real:{'.1f' if _MARGINS[name] > 1 else '.0%'}} for real images)"
