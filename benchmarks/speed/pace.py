"""How often something can be done in a second. The peers' environment imports this too."""

import statistics
import time
from collections.abc import Callable

_ROUNDS, _ROUND_SECONDS = 3, 2


def per_second(call: Callable[[], object], items: int = 1) -> float:
    """The median of a few rounds, after one call that pays for tracing and first allocations."""
    call()
    rates = []
    for _ in range(_ROUNDS):
        started, calls = time.perf_counter(), 0
        while (seconds := time.perf_counter() - started) < _ROUND_SECONDS:
            call()
            calls += 1
        rates.append(calls * items / seconds)
    return statistics.median(rates)
