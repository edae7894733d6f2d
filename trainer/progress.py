"""News for whoever watches a run.

It travels as log records, so a terminal can draw bars and a cluster gets plain log lines.
"""

import logging

LOGGER = logging.getLogger("wgan")
LOGGER.setLevel(logging.INFO)


def advance(task: str, done: float, total: float, detail: str = "") -> None:
    LOGGER.info(
        "%s: %.0f%% %s",
        task,
        100 * done / total,
        detail,
        extra={"bar": (task, done, total, detail)},
    )


def finish(stage: str, summary: str) -> None:
    LOGGER.info("%s: %s", stage, summary, extra={"stage": (stage, summary)})


def warn(message: str) -> None:
    LOGGER.warning("%s", message)
