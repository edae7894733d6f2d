"""The demo's time and memory, from an empty work folder and then with nothing changed."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from benchmarks.common import WORK

_SCORED_SETS = 4  # held-out images, samples, the floor's training images and the Gaussian's
# A child's peak counts its parent's size at the fork, so a small process stands between.
_WITH_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def _run(workdir: str) -> tuple[dict[str, Any], float, float]:
    """The result, the seconds and the peak memory in GB."""
    demo = [Path(sys.executable).with_name("wgan"), "demo", "--json", "--workdir", workdir]
    started = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", _WITH_PEAK, *demo], text=True)
    result, kilobytes = output.splitlines()
    return json.loads(result), time.monotonic() - started, int(kilobytes) * 1024 / 1e9


def measure() -> dict[str, float]:
    workdir = str(WORK / "speed/demo")
    shutil.rmtree(workdir, ignore_errors=True)
    result, seconds, gigabytes = _run(workdir)
    _, again, _ = _run(workdir)
    return {
        "seconds": seconds,
        "training": result["training"]["seconds"],
        "scored_images": _SCORED_SETS * result["metrics"]["samples"],
        "again": again,
        "gigabytes": gigabytes,
    }
