"""Advice that suits only some runs. Each is a whole sentence, so that it can be taken back."""

from collections.abc import Sequence
from dataclasses import replace

from components.results import RunRecord
from components.verdict import Check

LONGER = "Train for longer (train.minutes or train.steps)."
CONDITIONAL = "With train.conditional, a model is asked for each class."
_CLEARLY_SHORTER = 2 / 3
_AS_GOOD = 1.05  # times the gap to the limit


def fitted(run: RunRecord, earlier: Sequence[RunRecord]) -> list[Check]:
    """Its checks, without the advice to train for longer where that has been tried."""
    shorter = [one for one in earlier if _is_same_but_shorter(one, run)]

    def fit(check: Check) -> Check:
        for one in shorter if check.status == "failed" else ():
            if any(_no_worse(then, check) for then in one.checks if then.name == check.name):
                instead = (
                    f"A run of {one.training.steps:,} steps did no worse than this one of "
                    f"{run.training.steps:,}, so more images are likelier to help than more time."
                )
                return replace(check, message=check.message.replace(LONGER, instead))
        return check

    return list(map(fit, run.checks))


def _is_same_but_shorter(one: RunRecord, run: RunRecord) -> bool:
    def facts(record: RunRecord) -> list[object]:
        train = record.config.get("train", {}) | {"minutes": None, "steps": None}
        return [train, record.config.get("gate"), record.data.fingerprint]

    return (
        facts(one) == facts(run) and 0 < one.training.steps <= _CLEARLY_SHORTER * run.training.steps
    )


def _no_worse(then: Check, now: Check) -> bool:
    if then.status != "failed":
        return True
    if then.value is None or then.limit is None or now.value is None or now.limit is None:
        return False
    is_same_part = (then.value > then.limit) == (now.value > now.limit)
    return is_same_part and abs(then.value - then.limit) <= _AS_GOOD * abs(now.value - now.limit)
