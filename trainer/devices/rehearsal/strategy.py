"""Builds TPUStrategy over CPUs."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import tensorflow as tf


class _PassesForTpu(str):
    """A CPU's name. The strategy keeps only devices whose names contain `device:TPU:`."""

    def __contains__(self, part: object) -> bool:
        return part == "device:TPU:" or super().__contains__(str(part))


class _Resolver(tf.distribute.cluster_resolver.TPUClusterResolver):
    def __init__(self, cpus: Sequence[str]) -> None:
        super().__init__("local")  # the one name for which it makes no cloud client
        self._cpus = cpus

    def get_tpu_system_metadata(self) -> Any:
        names = (f"/job:localhost/replica:0/task:0/device:{cpu[1:]}" for cpu in self._cpus)
        devices = [SimpleNamespace(name=_PassesForTpu(name)) for name in names]
        return tf.tpu.experimental.TPUSystemMetadata(len(devices), 1, len(devices), None, devices)


class RehearsedStrategy(tf.distribute.TPUStrategy):
    """Traces functions as TPUStrategy does, but over CPUs. `replay.Replayed` runs them."""

    def __init__(self, cpus: Sequence[str]) -> None:
        super().__init__(_Resolver(cpus))
        # Only the TPU's runtime can unpack one handle into each replica's variable.
        self._enable_packed_variable_in_eager_mode = False
