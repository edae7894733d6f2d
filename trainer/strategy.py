"""Chooses the devices, and the tf.distribute strategy over them."""

import functools
import json
import os
from dataclasses import dataclass

import tensorflow as tf

from trainer.errors import InputError
from trainer.settings import TrainSettings, uneven_batch


@dataclass(frozen=True)
class Placement:
    strategy: tf.distribute.Strategy
    device: str  # cpu, gpu or tpu
    is_chief: bool = True

    @property
    def replicas(self) -> int:
        return int(self.strategy.num_replicas_in_sync)

    def total(self, values: list[float]) -> list[float]:
        """The sum over workers; every worker must call this at the same point."""
        if not isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return values
        local_replicas = len(self.strategy.extended.worker_devices)
        shares = self.strategy.experimental_distribute_values_from_function(
            lambda _: tf.constant(values, tf.float64) / local_replicas
        )
        return list(self.strategy.reduce("SUM", shares, axis=None).numpy())


def place(settings: TrainSettings) -> Placement:
    """Must first be called before TensorFlow runs any op, which fixes the devices for good."""
    placement = _place(settings.device, settings.replicas, os.environ.get("TF_CONFIG", ""))
    if settings.replicas not in ("auto", placement.replicas):
        raise InputError(
            f"train.replicas is {settings.replicas}, but the {placement.device.upper()} devices "
            f"here give {placement.replicas}. Set it to auto."
        )
    if settings.batch_size % placement.replicas:
        raise InputError(uneven_batch(settings.batch_size, placement.replicas))
    return placement


@functools.cache  # a TPU system or a cluster can be joined only once in a process
def _place(device: str, replicas: int | str, tf_config: str) -> Placement:
    present = [kind for kind in ("tpu", "gpu") if tf.config.list_physical_devices(kind.upper())]
    if device == "auto":
        device = present[0] if present else "cpu"
    elif device != "cpu" and device not in present:
        raise InputError(
            f"train.device is {device}, but TensorFlow finds no {device.upper()} on this machine. "
            "Run where one is attached (see docs/training.md), or set train.device=cpu."
        )
    if device == "tpu":
        resolver = tf.distribute.cluster_resolver.TPUClusterResolver("local")
        tf.tpu.experimental.initialize_tpu_system(resolver)
        return Placement(tf.distribute.TPUStrategy(resolver), device)
    if _worker_count(tf_config) > 1:
        return _join_cluster(device)
    devices = _cpus(replicas) if device == "cpu" else _gpus(replicas)
    if len(devices) == 1:
        return Placement(tf.distribute.OneDeviceStrategy(devices[0]), device)
    reduction = tf.distribute.ReductionToOneDevice() if device == "cpu" else None
    return Placement(tf.distribute.MirroredStrategy(devices, reduction), device)


def _worker_count(tf_config: str) -> int:
    try:
        cluster = json.loads(tf_config or "{}").get("cluster", {})
        return len(cluster.get("chief", [])) + len(cluster.get("worker", []))
    except (ValueError, AttributeError, TypeError) as error:
        raise InputError(f"TF_CONFIG is not a JSON cluster description: {error}") from error


def _join_cluster(device: str) -> Placement:
    if device == "cpu":
        tf.config.set_visible_devices([], "GPU")
    strategy = tf.distribute.MultiWorkerMirroredStrategy()
    return Placement(strategy, device, is_chief=strategy.extended.should_checkpoint)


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
                "devices. Train in a fresh process, or call trainer.strategy.place first."
            ) from error
    return [f"/CPU:{index}" for index in range(count)]
