"""Gathers a result's `warnings`, for the user who did not watch the run."""

import contextlib
import logging
from collections.abc import Iterable, Iterator

from components.verdict import WARNING, Check, ClassRow
from trainer.common import progress


class Listener(logging.Handler):
    """While it is on `progress.LOGGER`, what is warned of there also goes into the result."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: dict[str, None] = {}  # in order, and once each

    def emit(self, record: logging.LogRecord) -> None:
        self.heard[record.getMessage()] = None


@contextlib.contextmanager
def listening(earlier: Iterable[str]) -> Iterator[None]:
    """`earlier` is what other processes of the same run have warned of."""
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
    listeners = [one for one in progress.LOGGER.handlers if isinstance(one, Listener)]
    heard = [message for listener in listeners for message in listener.heard]
    of_checks = [check.message.removeprefix(WARNING) for check in checks if check.warns]
    if unjudged := [row for row in classes if row.status == "not_judged"]:
        first, more = unjudged[0], len(unjudged) - 1
        others = f" So it is with {more:,} more, whose rows say why." * bool(more)
        of_checks.append(
            f"The class {first.name[:80]} was not judged, so look at its samples. "
            f"{first.message}{others}"
        )
    told = [*of_data, *(message[0].upper() + message[1:] for message in of_checks), *heard]
    return list(dict.fromkeys(map(progress.escape_controls, told)))
