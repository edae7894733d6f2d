"""Runs the client in a fresh process, where nothing that training loaded can help the model."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from components.io import storage
from trainer.devices import tpu_host

Interface = dict[str, dict[str, dict[str, str]]]  # signature, inputs or outputs, name: type

_MOST_SECONDS = 600


class TrialFailed(Exception):
    """Raised when the client process fails or does not answer in time."""


@dataclass(frozen=True)
class Trial:
    """What the client saw of the export: its interface, latency and images."""

    interface: Interface
    served_interface: Interface | None
    latency_ms: float  # the median, for one image
    images: dict[str, np.ndarray]  # by `SIGNATURE.together` and `SIGNATURE.alone`


def run(candidate: str, served: str | None, labels: Sequence[int]) -> Trial:
    """Tries the candidate in a fresh process, with seeds 0, 1, 2 and so on, one for each label."""
    with contextlib.ExitStack() as stack:
        # The trainer's process may still hold the accelerator.
        stack.enter_context(tpu_host.hidden_from_children())
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        task = {
            "candidate": stack.enter_context(storage.local_folder(candidate)),
            "served": served and stack.enter_context(storage.local_folder(served)),
            "labels": [int(label) for label in labels],
        }
        storage.write_json(f"{folder}/task.json", task)
        command = [sys.executable, "-I", str(Path(__file__).with_name("client.py")), folder]
        try:
            done = subprocess.run(
                command, env=environment, stdout=subprocess.PIPE, text=True, timeout=_MOST_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise TrialFailed(f"no answer in {_MOST_SECONDS} s") from None
        if done.returncode:
            raise TrialFailed(done.stdout.strip() or f"the process ended with {done.returncode}")
        with np.load(f"{folder}/images.npz") as images:
            return Trial(**storage.read_json(f"{folder}/seen.json"), images=dict(images))
