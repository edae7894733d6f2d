"""Commands that stop or fail on cue, without loading a framework."""

import os
import signal
import time
from pathlib import Path

from trainer.common import progress


def work_until_stopped(job):
    try:
        Path(job.workdir / "started").touch()
        time.sleep(60)
    except KeyboardInterrupt:
        time.sleep(0.5)
        Path(job.workdir / "saved").touch()
        raise


def be_killed(job):
    progress.finish("Ingest", "half done")
    os.kill(os.getpid(), signal.SIGKILL)


def fail(job):
    job.log_to_workdir()
    return 1 / 0
