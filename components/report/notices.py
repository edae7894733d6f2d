"""Gathers a result's `warnings`, for the user who did not watch the run."""

import contextlib
import logging
from collections.abc import Iterable, Iterator

from components.results import RunRecord
from components.verdict import Check, ClassRow
from trainer.common import progress

_CLEARLY_SHORTER = 2 / 3
_AS_GOOD = 1.05  # times the gap to the limit


class Listener(logging.Handler):
    """A log handler that collects the warnings on `progress.LOGGER` for the result."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: dict[str, None] = {}  # in order, and once each

    def emit(self, record: logging.LogRecord) -> None:
        self.heard[record.getMessage()] = None


@contextlib.contextmanager
def listening(earlier: Iterable[str]) -> Iterator[None]:
    """Collects the warnings that are logged within the block, for `sentences`.

    `earlier` is what other processes of the same run have warned of.
    """
    listener = Listener()
    listener.heard = dict.fromkeys(earlier)
    progress.LOGGER.addHandler(listener)
    try:
        yield
    finally:
        progress.LOGGER.removeHandler(listener)


def sentences(
    of_data: Iterable[str] = (), checks: Iterable[Check] = (), classes: Iterable[ClassRow] = ()
) -> list[str]:
    """Returns the warnings of the data, the checks, unjudged classes and the log, once each."""
    listeners = [one for one in progress.LOGGER.handlers if isinstance(one, Listener)]
    heard = [message for listener in listeners for message in listener.heard]
    of_checks = [check.message for check in checks if check.warns]
    if unjudged := [row for row in classes if row.status == "not_judged"]:
        first, more = unjudged[0], len(unjudged) - 1
        others = f" So it is with {more:,} more, whose rows say why." * bool(more)
        of_checks.append(
            f"The class {first.name[:80]} was not judged, so look at its samples. "
            f"{first.message}{others}"
        )
    told = [*of_data, *of_checks, *heard]
    return list(dict.fromkeys(map(progress.escape_controls, told)))


def on_longer_training(run: RunRecord, earlier: Iterable[RunRecord]) -> list[str]:
    """Returns a warning if a clearly shorter run did as well on a check that this one fails."""
    for one in (one for one in earlier if _is_same_but_shorter(one, run)):
        then = {check.name: check for check in one.checks}
        for check in run.failed:
            if "train.minutes" in check.message and _no_worse(then.get(check.name, check), check):
                return [
                    f"A run of {one.training.steps:,} steps did no worse on {check.name} than this "
                    f"one of {run.training.steps:,}, so more images are likelier to help than time."
                ]
    return []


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
