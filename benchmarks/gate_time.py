"""The CPU seconds of the default gate, on a first run and on a later one.

python -m benchmarks.gate_time DATA FIRST_MODEL NEXT_MODEL
"""

import sys
import tempfile
import time

from benchmarks.common import print_header, print_row
from benchmarks.zoo_keeper import keeper_of
from components.evaluator.features import Workers
from trainer.common import progress


def main(data: str, first: str, later: str) -> None:
    progress.LOGGER.disabled = True
    keeper = keeper_of(data, "auto")
    print_header(["run", "CPU seconds", "blessed", "grade", "baseline"])
    with tempfile.TemporaryDirectory() as folder:
        keeper.workers = Workers(keeper.workers.beam, f"{folder}/evaluation", f"{folder}/cache")
        for run, models in (("first", [first]), ("later", [later, first])):
            started = time.process_time()
            verdict = keeper.judge(*models)
            (baseline,) = (one.message for one in verdict.checks if one.name == "baseline")
            seconds = round(time.process_time() - started)
            print_row([run, seconds, verdict.blessed, verdict.grade, baseline])


if __name__ == "__main__":
    main(*sys.argv[1:])
