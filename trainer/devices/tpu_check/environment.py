"""The TPU compiler's environment. It needs JAX, which cannot share one with TFX."""

import os
import subprocess
import sys
from pathlib import Path

import filelock
import uv

from trainer import progress
from trainer.errors import WganError
from trainer.settings import digest

_LOCK_FILE = Path(__file__).with_name("compiler.lock")


def python() -> str:
    """Its interpreter, installed on first use into the user's cache folder."""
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
        raise WganError(
            "The TPU compiler could not be installed. It needs x86-64 Linux and a package "
            f"index.\n{done.stderr.strip()[-600:]}"
        )
