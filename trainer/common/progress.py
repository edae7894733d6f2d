"""News for whoever watches a run.

It travels as log records, so a terminal can draw bars and a cluster gets plain log lines.
"""

import logging
import re

LOGGER = logging.getLogger("wgan")
LOGGER.setLevel(logging.INFO)

# Control codes but tab and newline, marks that reorder text, and bytes that were not UTF-8.
_ACTIVE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: str) -> str:
    """Returns the text with terminal control codes escaped, since a file's name may hold any."""
    return _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)


class _EscapingFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return escape_controls(super().format(record))


def plain_handler() -> logging.Handler:
    """Returns a handler that writes log records to standard error, with control codes escaped."""
    handler = logging.StreamHandler()
    handler.setFormatter(_EscapingFormatter(logging.BASIC_FORMAT))
    return handler


def advance(task: str, done: float, total: float, detail: str = "") -> None:
    """Reports how far a task has come, for a progress bar."""
    LOGGER.info(
        "%s: %.0f%% %s",
        task,
        100 * done / total,
        escape_controls(detail),
        extra={"bar": (task, done, total, detail)},
    )


def finish(stage: str, summary: str) -> None:
    """Reports that a stage has ended, with a one-line summary."""
    LOGGER.info("%s: %s", stage, escape_controls(summary), extra={"stage": (stage, summary)})


def tell(message: str) -> None:
    LOGGER.info("%s", escape_controls(message))


def warn(message: str) -> None:
    LOGGER.warning("%s", escape_controls(message))
