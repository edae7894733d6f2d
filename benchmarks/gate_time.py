"""The CPU seconds of one verdict on fresh real images, with and without `artifacts` and `labels`.

python -m benchmarks.gate_time DATA [EXTRACTOR]
"""

import contextlib
import statistics
import sys
import time
from collections.abc import Iterator
from unittest import mock

from benchmarks.common import print_header, print_row
from benchmarks.gate_zoo import fresh
from benchmarks.zoo_keeper import keeper_of
from components.evaluator import findings, scoring
from components.evaluator.evidence import Absent
from trainer.common import progress

ROUNDS = 3


@contextlib.contextmanager
def without_the_checks() -> Iterator[None]:
    """`gate.skip` would still gather their evidence, for the report."""
    with (
        mock.patch.object(scoring, "_traced", return_value={}),
        mock.patch.object(findings, "artifacts", return_value=Absent("")),
        mock.patch.object(findings, "classes", return_value=Absent("")),
    ):
        yield


def main(data: str, extractor: str = "auto") -> None:
    progress.LOGGER.disabled = True
    keeper = keeper_of(data, extractor)
    images, labels, rest = fresh(keeper)
    candidate = keeper.collection(images, labels)

    def seconds() -> float:
        started = time.process_time()
        keeper.judge(candidate, reference=rest)
        return time.process_time() - started

    seconds()  # fills the cache of features, which makes these checks' share its largest
    whole, without = [], []
    for _ in range(ROUNDS):
        whole.append(seconds())
        with without_the_checks():
            without.append(seconds())
    more, less = map(statistics.median, (whole, without))
    print_header(["extractor", "without", "with", "added"])
    print_row([keeper.context.choice.name, f"{less:.1f}", f"{more:.1f}", f"{more / less - 1:.0%}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
