"""Ordinary five-part cron, and the six-part form that Kubeflow reads."""

import datetime
import re

from croniter import CroniterError, croniter

# Kubeflow's parser lacks croniter's extensions (L, W, #, H), and ranges that wrap around.
_NAMES = [
    "",
    "",
    "",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "sun mon tue wed thu fri sat",
]
_ADVICE = "should be five-part cron (minute hour day month weekday), such as '0 3 * * *'"


def for_kubeflow(schedule: str) -> str:
    """Converts a five-part cron expression to Kubeflow's six parts, or raises ValueError.

    Kubeflow accepts five parts, but reads the first as seconds: a daily run would turn hourly.
    """
    parts = schedule.lower().split()
    if len(parts) != len(_NAMES):
        raise ValueError(_ADVICE)
    for part, names in zip(parts, _NAMES, strict=True):
        value = "|".join([r"\d+", *names.split()])
        item = rf"(\*|({value})(-({value}))?)(/\d+)?"
        if not re.fullmatch(rf"{item}(,{item})*", part):
            raise ValueError(_ADVICE)
    try:
        expanded = croniter.expand(schedule)[0]
        next_times(schedule, 1)
    except CroniterError:
        raise ValueError(f"{_ADVICE}, and name a time that comes") from None
    # Lists mean the same to every parser. They also turn Sunday's 7, which Kubeflow refuses, to 0.
    return " ".join(["0", *(",".join(map(str, values)) for values in expanded)])


def next_times(schedule: str, count: int) -> list[datetime.datetime]:
    """Returns the next `count` times at which the schedule fires.

    They are in UTC, which is the scheduler's zone unless the cluster sets another.
    """
    times = croniter(schedule, datetime.datetime.now(datetime.timezone.utc))
    return [times.get_next(datetime.datetime) for _ in range(count)]
