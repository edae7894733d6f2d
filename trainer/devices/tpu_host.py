"""What a TPU host's environment says, and what other processes must not inherit of it."""

import contextlib
import math
import os
import re
from collections.abc import Iterator

from trainer.common.errors import InputError

REHEARSAL = "WGAN_TPU_REHEARSAL"
_LIBTPU = (
    "NEXT_PLUGGABLE_DEVICE_USE_C_API",
    "TF_PLUGGABLE_DEVICE_LIBRARY_PATH",
    "TPU_LIBRARY_PATH",
)


def rehearsed_cores() -> int:
    """Returns how many CPUs WGAN_TPU_REHEARSAL asks to stand in for a TPU's cores, or 0."""
    value = os.environ.get(REHEARSAL) or "0"
    if not re.fullmatch(r"[0-8]", value):
        raise InputError(f"{REHEARSAL} must be a number of replicas, up to 8.")
    return int(value)


def require_one_host(workers: int) -> None:
    """Raises InputError if the TPU slice has more than one host.

    Each host of a larger slice would take itself for the chief, and write the same files.
    """
    names = os.environ.get("TPU_WORKER_HOSTNAMES", "").split(",")
    bounds = re.findall(r"\d+", os.environ.get("TPU_HOST_BOUNDS", ""))
    if (hosts := max(workers, len(names), math.prod(map(int, bounds)))) > 1:
        raise InputError(
            f"This TPU slice has {hosts} hosts, and training runs on one. Use a slice of one "
            "host, such as v5e:2x2 or v5e:2x4."
        )


@contextlib.contextmanager
def hidden_from_children() -> Iterator[None]:
    """Removes libtpu's environment variables for a while, so that no child process loads it.

    A process that loads libtpu fails while this one holds the TPU's lock.
    """
    hidden = {name: os.environ.pop(name) for name in _LIBTPU if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)
