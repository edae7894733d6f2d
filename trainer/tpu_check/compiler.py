"""Google's TPU compiler, in a process and an environment of its own: JAX cannot share TFX's."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import filelock
import uv

from trainer.common import progress
from trainer.common.errors import WganError
from trainer.common.hashes import digest
from trainer.tpu_check.topology import Topology

_LOCK_FILE = Path(__file__).with_name("compiler.lock")


class NotInstalled(WganError):
    """Signals that the TPU compiler could not be installed."""


def measure(hlo: bytes, topology: Topology) -> dict[str, Any]:
    """Compiles the HLO in the TPU compiler's own process, and returns figures or a `problem`."""
    with tempfile.TemporaryDirectory() as folder:
        program, answer = Path(folder, "step.hlo"), Path(folder, "answer.json")
        program.write_bytes(hlo)
        variables = {
            "JAX_PLATFORMS": "cpu",
            "TPU_SKIP_MDS_QUERY": "1",  # or libtpu asks a cloud metadata server where it is
            "TPU_ACCELERATOR_TYPE": topology.accelerator_type,
            "TPU_WORKER_HOSTNAMES": "localhost",
            "TPU_LOG_DIR": folder,
            "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        }
        script = Path(__file__).with_name("compile_for_tpu.py")
        command = [
            python(),
            "-I",
            str(script),
            str(program),
            topology.name,
            str(answer),
        ]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        if not answer.exists():
            raise WganError(
                f"The TPU compiler failed on {topology.name}:\n{done.stderr.strip()[-1000:]}"
            )
        figures: dict[str, Any] = json.loads(answer.read_text())
    if "problem" in figures:
        figures["problem"] = figures["problem"][:1000]
    return figures


def python() -> str:
    """Returns the path of the compiler's Python, installed on first use in the user's cache."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "wgan-pipeline"
    folder = cache / f"tpu-compiler-{digest([_LOCK_FILE.read_text(), sys.version])}"
    cache.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{folder}.lock"):
        if not (folder / "installed").exists():
            progress.warn(f"Installing the TPU compiler (1.2 GB, once) into {folder}")
            _uv("venv", "--allow-existing", "--python", sys.executable, str(folder))
            _uv("pip", "sync", "--python", str(folder), str(_LOCK_FILE))
            (folder / "installed").touch()
    return str(folder / "bin" / "python")


def _uv(*arguments: str) -> None:
    done = subprocess.run([uv.find_uv_bin(), *arguments], capture_output=True, text=True)
    if done.returncode:
        raise NotInstalled(
            "The TPU compiler could not be installed. It needs x86-64 Linux and a package index "
            f"that serves libtpu.\n{done.stderr.strip()[-600:]}"
        )
