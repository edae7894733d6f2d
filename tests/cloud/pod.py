"""Stands in for a pod's Python under `kfp.local`. It pre-empts the first trainer, once."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import requests

arguments = [sys.executable, *sys.argv[1:]]
step, log = arguments[-1], Path(os.environ["PODS_LOG"])
# There is no libtpu here for these to name.
is_on_tpu = os.environ.pop("TPU_LIBRARY_PATH", None) is not None
for name in ("TF_PLUGGABLE_DEVICE_LIBRARY_PATH", "NEXT_PLUGGABLE_DEVICE_USE_C_API"):
    os.environ.pop(name, None)
if is_on_tpu:
    os.environ["WGAN_TPU_REHEARSAL"] = "4"
is_preempted = is_on_tpu and "on a TPU" not in log.read_text()
with log.open("a") as file:
    print(step + " on a TPU" * is_on_tpu, file=file)
if not is_preempted:
    os.execv(sys.executable, arguments)


def has_checkpoint():
    listed = requests.get(os.environ["STATE_LISTING"]).json().get("items", [])
    return any(item["name"].endswith("/checkpoint.safetensors") for item in listed)


with subprocess.Popen(arguments) as trainer:
    while trainer.poll() is None and not has_checkpoint():
        time.sleep(0.5)
    trainer.send_signal(signal.SIGKILL)
sys.exit(128 + signal.SIGKILL)
