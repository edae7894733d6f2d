"""Gathers a result's `warnings`, for the user who did not watch the run."""

import logging
from collections.abc import Iterable

from components.verdict import WARNING, Check
from trainer import progress


class Listener(logging.Handler):
    """While it is on `progress.LOGGER`, what is warned of there also goes into the result."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.heard: dict[str, None] = {}  # in order, and once each

    def emit(self, record: logging.LogRecord) -> None:
        self.heard[record.getMessage()] = None


def sentences(of_data: Iterable[str] = (), checks: Iterable[Check] = ()) -> list[str]:
    listeners = [one for one in progress.LOGGER.handlers if isinstance(one, Listener)]
    heard = [message for listener in listeners for message in listener.heard]
    of_checks = [check.message.removeprefix(WARNING) for check in checks if check.warns]
    told = [*of_data, *(message[0].upper() + message[1:] for message in of_checks), *heard]
    return list(dict.fromkeys(map(progress.inert, told)))
