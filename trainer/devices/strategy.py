"""Chooses the devices, and the tf.distribute strategy over them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.common import progress
from trainer.common.errors import InputError
from trainer.devices import cluster, gpu_host, tpu_host
from trainer.settings import TrainSettings, uneven_batch


@dataclass(frozen=True)
class Placement:
    """Holds the tf.distribute strategy and the kind of device on which a run trains."""

    strategy: tf.distribute.Strategy
    device: str  # cpu, gpu or tpu
    is_chief: bool = True
    is_rehearsal: bool = False  # CPUs stand in for the TPU's cores

    @property
    def title(self) -> str:
        """Returns the device's name for the record and for messages."""
        return "tpu-rehearsal" if self.is_rehearsal else self.device

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    def function(self, function: Callable[..., tf.Tensor]) -> Any:
        """Wraps a function that calls `strategy.run` in `tf.function`, or in `Replayed`."""
        if self.is_rehearsal:
            from trainer.devices.rehearsal.replay import Replayed

            return Replayed(function, _cpus(self.replicas))
        # AutoGraph has nothing to convert here, and would double the time to the first step.
        return tf.function(function, autograph=False)

    # Every worker must call these two at the same point.

    def total(self, value: float) -> float:
        """Returns the sum of `value` over all workers."""
        return float(self._sum(np.array([value], np.float64))[0])

    def from_chief(self, content: bytes) -> bytes:
        """Sends the chief's `content` to every worker, and returns it."""
        content = content if self.is_chief else b""
        length = round(self.total(len(content)))
        words = np.frombuffer(content.ljust(length + -length % 4, b"\0"), np.int32)
        return self._sum(words.astype(np.float64)).astype(np.int32).tobytes()[:length]

    def _sum(self, values: np.ndarray) -> np.ndarray:
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return values
        local_replicas = len(self.strategy.extended.worker_devices)
        shares = self.strategy.experimental_distribute_values_from_function(
            lambda replica: tf.constant(
                values * (replica.replica_id_in_sync_group % local_replicas == 0)
            )
        )
        return np.asarray(self.strategy.reduce("SUM", shares, axis=None))


def place(settings: TrainSettings) -> Placement:
    """Chooses the devices and the strategy for these settings, or raises InputError.

    It must first be called before TensorFlow runs any op, which fixes the devices for good.
    """
    if gpu_host.has_gpu():
        gpu_host.load_cusolver()
    if settings.device == "tpu" and (cores := tpu_host.rehearsed_cores()):
        placement = _announced_rehearsal(cores)
    else:
        placement = _place(settings.device, settings.replicas, cluster.membership())
    if settings.replicas not in ("auto", placement.replicas):
        raise InputError(
            f"train.replicas is {settings.replicas}, but the {placement.title.upper()} devices "
            f"here give {placement.replicas}. Set it to auto."
        )
    if problem := uneven_batch(settings.batch_size, placement.replicas):
        raise InputError(problem)
    return placement


def rehearsal(cores: int) -> Placement:
    """Returns a placement in which that many logical CPUs stand in for a TPU's cores."""
    from trainer.devices.rehearsal.strategy import RehearsedStrategy

    return Placement(RehearsedStrategy(_cpus(cores)), "tpu", is_rehearsal=True)


@functools.cache
def _announced_rehearsal(cores: int) -> Placement:
    progress.warn(f"{tpu_host.REHEARSAL} is set, so this trains on {cores} CPUs and not on a TPU.")
    return rehearsal(cores)


@functools.cache  # a TPU system or a cluster can be joined only once in a process
def _place(device: str, replicas: int | str, member: cluster.Membership) -> Placement:
    present = [kind for kind in ("tpu", "gpu") if tf.config.list_physical_devices(kind.upper())]
    if device in ("auto", "gpu") and not present and gpu_host.has_gpu():
        raise gpu_host.unusable()
    if device == "auto":
        device = present[0] if present else "cpu"
    elif device != "cpu" and device not in present:
        raise InputError(
            f"train.device is {device}, but TensorFlow finds no {device.upper()} on this machine. "
            "Run where one is attached (see docs/training.md), or set train.device=cpu."
        )
    if device == "tpu":
        tpu_host.require_one_host(member.workers)  # first, since joining would wait for the others
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
        tpu_host.require_one_host(tf.tpu.experimental.initialize_tpu_system(resolver).num_tasks)
        return Placement(tf.distribute.TPUStrategy(resolver), device)
    if member.workers > 1:
        if device == "cpu":
            tf.config.set_visible_devices([], "GPU")
        return Placement(tf.distribute.MultiWorkerMirroredStrategy(), device, member.is_chief)
    devices = _cpus(replicas) if device == "cpu" else _gpus(replicas)
    if len(devices) == 1:
        return Placement(tf.distribute.OneDeviceStrategy(devices[0]), device)
    reduction = tf.distribute.ReductionToOneDevice() if device == "cpu" else None
    return Placement(tf.distribute.MirroredStrategy(devices, reduction), device)


def _gpus(replicas: int | str) -> list[str]:
    names = [device.name for device in tf.config.list_logical_devices("GPU")]
    return names[:replicas] if isinstance(replicas, int) else names


def _cpus(replicas: int | str) -> list[str]:
    count = replicas if isinstance(replicas, int) else 1
    cpu = tf.config.list_physical_devices("CPU")[0]
    if count > len(tf.config.get_logical_device_configuration(cpu) or [cpu]):
        try:
            parts = [tf.config.LogicalDeviceConfiguration() for _ in range(count)]
            tf.config.set_logical_device_configuration(cpu, parts)
        except RuntimeError as error:
            raise InputError(
                f"train.replicas is {count}, but TensorFlow has already started with fewer CPU "
                "devices. Train in a fresh process, or call trainer.devices.strategy.place first."
            ) from error
    return [f"/CPU:{index}" for index in range(count)]
