"""Each task's resources, retries, cache, mounts and accelerator."""

from typing import Any

from kfp import dsl, kubernetes

from pipeline.config import Config
from pipeline.kubeflow.entry import SECRET_FOLDER
from pipeline.kubeflow.settings import Gpu, Tpu

_USUAL = {"cpu": 1, "memory": "4Gi", "retries": 2}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "trainer": {"cpu": 4, "memory": "16Gi", "retries": 10},  # each pre-emption takes a retry
    "gan_evaluator": {"cpu": 4, "memory": "8Gi"},
    "results": {"memory": "1Gi"},
    "alert": {"memory": "1Gi", "retries": 0},  # it fails on purpose, and must tell only once
}
# Set on the trainer alone: with these, TensorFlow looks for a TPU when it is imported.
_TPU_VARIABLES = {
    "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
    "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": "/opt/libtpu.so",  # the Dockerfile links it
    "TPU_LIBRARY_PATH": "/opt/libtpu.so",
}


def place(task: dsl.PipelineTask, step: str, config: Config) -> None:
    settings = config.kubeflow
    own = getattr(settings.steps, step).model_dump(exclude_none=True)
    chosen = _USUAL | _DEFAULTS.get(step, {}) | own
    task.set_cpu_request(f"{chosen['cpu']:g}")
    task.set_memory_request(chosen["memory"]).set_memory_limit(chosen["memory"])
    task.set_caching_options(chosen.get("cache", False))  # a recurring run has no say in this
    if chosen["retries"]:
        task.set_retry(chosen["retries"], backoff_duration="30s", backoff_factor=1.5)
    if settings.secret:
        kubernetes.use_secret_as_volume(task, settings.secret, SECRET_FOLDER)
    if settings.volume:
        kubernetes.mount_pvc(task, settings.volume, settings.mount)
    if step == "trainer" and settings.tpu:
        _on_tpu(task, settings.tpu)
    elif step == "trainer" and config.train.device == "gpu":
        _on_gpu(task, settings.gpu or Gpu())


def _on_tpu(task: dsl.PipelineTask, tpu: Tpu) -> None:
    _accelerate(task, "google.com/tpu", tpu.chips)
    kubernetes.add_node_selector(task, "cloud.google.com/gke-tpu-accelerator", tpu.accelerator)
    kubernetes.add_node_selector(task, "cloud.google.com/gke-tpu-topology", tpu.topology)
    for name, value in _TPU_VARIABLES.items():
        task.set_env_variable(name, value)


def _on_gpu(task: dsl.PipelineTask, gpu: Gpu) -> None:
    _accelerate(task, "nvidia.com/gpu", gpu.count)
    if gpu.accelerator:
        kubernetes.add_node_selector(task, "cloud.google.com/gke-accelerator", gpu.accelerator)


def _accelerate(task: dsl.PipelineTask, resource: str, count: int) -> None:
    task.set_accelerator_type(resource).set_accelerator_limit(count)
    kubernetes.add_toleration(task, key=resource, operator="Exists", effect="NoSchedule")
