"""The page of runs: what is served, how each run ended, and how the checks' margins have moved.

It is made from the serving folder alone, and so holds no real image and no image's name.
"""

import contextlib
import functools
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from components.generator import BrokenModel, Generator
from components.io import templates
from components.io.text import duration, hours_since
from components.registry import history, retention, status
from components.registry.folder import ServingFolder
from components.registry.results import KeptVersion, StagedModel, Status
from components.report import charts
from components.results import RunRecord
from components.verdict import Check
from trainer.common import pictures

_SEEDS = 8
_LISTED = 30


class Margins(NamedTuple):
    """One check's margin in each run that it judged."""

    name: str
    last: Check
    points: list[tuple[float, float]]  # across, from 0 to 1, and the margin


def margin(check: Check) -> float | None:
    """Returns how far a check is from its limit: 1 is far inside, 0 at it, and −1 far past it."""
    if check.value is None or check.limit is None:
        return -1.0 if check.status == "failed" else None
    value, limit = check.value, check.limit
    room = abs(limit - value) / max(abs(limit), abs(value)) if value != limit else float(not limit)
    return min(room, 1) * (-1 if check.status == "failed" else 1)


def _margins(runs: Sequence[RunRecord]) -> list[Margins]:
    found: dict[str, Margins] = {}
    for place, run in enumerate(runs, 1):
        for check in run.checks:
            if (room := margin(check)) is not None:
                points = found[check.name].points if check.name in found else []
                found[check.name] = Margins(check.name, check, [*points, (place / len(runs), room)])
    return sorted(found.values(), key=lambda one: one.points[-1][1])


@functools.lru_cache(maxsize=32)
def _samples(model: str, pushed_at: str | None) -> bytes | None:
    """The time tells a version from a later one of the same number."""
    with contextlib.suppress(BrokenModel):
        return pictures.png(pictures.grid(Generator(model).images(range(_SEEDS)), _SEEDS))
    return None


def render(serving: ServingFolder, link: Callable[[str], str]) -> bytes:
    """Returns the HTML page of a serving folder's versions and runs.

    `link` gives the address at which the page's reader finds a report's file.
    """
    shown = Status(**status.describe_folder(serving, retention.KEPT_RUNS))
    judged = [run for run in history.recent(serving, retention.KEPT_RUNS) if not run.unchanged]
    served = next((one for one in shown.versions if one.version == shown.served_version), None)
    models: list[KeptVersion | StagedModel] = [*shown.versions, *shown.staged]
    return templates.render(
        Path(__file__).with_name("runs.html"),
        name=serving.name,
        status=shown,
        served=served,
        age=served and served.pushed_at and duration(3600 * hours_since(served.pushed_at)),
        counts=Counter(run.kind for run in shown.runs),
        listed=shown.runs[::-1][:_LISTED],
        trend=charts.trend(judged) if judged else None,
        margins=_margins(judged),
        samples={one.version: _samples(one.model, one.pushed_at) for one in shown.versions},
        reports={one.run_id: link(one.report) for one in models if one.report},
        duration=duration,
    )
