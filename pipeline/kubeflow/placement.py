"""Each task's resources, retries, cache, mounts and accelerator."""

from typing import Any

from kfp import dsl, kubernetes

from pipeline.config import Config
from pipeline.config.kubeflow import GOOGLE_KEY, SECRET_FOLDER, Gpu, Tpu
from pipeline.kubeflow.cluster_config import state_folder
from pipeline.kubeflow.entry import ERROR_FILE

_USUAL = {"cpu": 1, "memory": "4Gi", "retries": 2}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "trainer": {"cpu": 4, "memory": "16Gi", "retries": 10},  # each pre-emption takes a retry
    "gan_evaluator": {"cpu": 4, "memory": "8Gi"},
    "gated_pusher": {"memory": "8Gi"},  # it may have to run the gate again
    "results": {"memory": "1Gi"},
    "alert": {"memory": "1Gi", "retries": 0},  # it fails on purpose
    "notify": {"cpu": 0.1, "memory": "1Gi"},  # it must find room where no other step did
}
_RETRY_WINDOW_SECONDS = 365 * 24 * 3600
# Set on the trainer alone: with these, TensorFlow looks for a TPU when it is imported.
_TPU_VARIABLES = {
    "NEXT_PLUGGABLE_DEVICE_USE_C_API": "true",
    "TF_PLUGGABLE_DEVICE_LIBRARY_PATH": "/opt/libtpu.so",  # the Dockerfile links it
    "TPU_LIBRARY_PATH": "/opt/libtpu.so",
}


def place(task: dsl.PipelineTask, step: str, config: Config) -> None:
    """Sets a task's resources, retries, caching, mounts and accelerator from the config."""
    settings = config.kubeflow
    own = getattr(settings.steps, step).model_dump(exclude_none=True)
    chosen = _USUAL | _DEFAULTS.get(step, {}) | own
    task.set_cpu_request(f"{chosen['cpu']:g}")
    task.set_memory_request(chosen["memory"]).set_memory_limit(chosen["memory"])
    task.set_caching_options(chosen.get("cache", False))  # a recurring run has no say in this
    if chosen["retries"]:  # Argo reads the factor as a whole number, and 2 would soon wait hours
        task.set_retry(chosen["retries"], backoff_duration="30s", backoff_factor=1)
    if settings.secret:
        _with_secret(task, settings.secret, settings.keys_on_the_pod)
    task.set_env_variable(ERROR_FILE, f"{state_folder(config)}/errors/{config.name}.json")
    if settings.volume:
        kubernetes.mount_pvc(task, settings.volume, settings.mount)
    if step == "trainer" and settings.tpu:
        _on_tpu(task, settings.tpu)
    elif step == "trainer" and config.train.device == "gpu":
        _on_gpu(task, settings.gpu or Gpu())


def lengthen_retries(spec: Any) -> None:
    """Raises the longest back-off of every task that is retried to a year.

    Argo counts it from a step's first pod, and ends any retry at that time. KFP's default is an
    hour, older clients allow no more, and the server reads none as zero.
    """
    for component in (spec.root, *spec.components.values()):
        for task in component.dag.tasks.values():
            if task.HasField("retry_policy"):
                task.retry_policy.backoff_max_duration.FromSeconds(_RETRY_WINDOW_SECONDS)


def _with_secret(task: dsl.PipelineTask, secret: str, keys: tuple[str, ...]) -> None:
    """KFP's launcher opens the root before our code starts, so its keys go on the pod itself."""
    kubernetes.use_secret_as_volume(task, secret, SECRET_FOLDER)
    if GOOGLE_KEY in keys:
        task.set_env_variable("GOOGLE_APPLICATION_CREDENTIALS", f"{SECRET_FOLDER}/{GOOGLE_KEY}")
    if variables := {key: key for key in keys if key != GOOGLE_KEY}:
        kubernetes.use_secret_as_env(task, secret, variables)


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
