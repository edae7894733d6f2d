"""Compiles the TFX graph to a KFP 2 package: a task per node, between `plan` and `results`.

Each task is a lightweight component, of a few lines that call `entry` in the image.
TFX's own Kubeflow runner writes for Vertex AI; open-source KFP 2 refuses its output.
"""

import linecache
import math
import tempfile
from collections.abc import Iterable
from typing import Any

import yaml
from kfp import compiler, dsl, kubernetes

from components.io import storage
from pipeline import provenance
from pipeline.config import Config
from pipeline.config.kubeflow import GOOGLE_KEY, SECRET_FOLDER, Gpu, Tpu
from pipeline.kubeflow import cluster_config, handoff, nodes
from pipeline.kubeflow.cluster_config import state_folder
from pipeline.kubeflow.entry import ERROR_FILE

HAS_WORK = "Output"  # what `plan` returns: `kfp.local` finds a condition's value nowhere else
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


def compiled(config: Config) -> bytes:
    """Returns the KFP package, in YAML, for a config that has passed `cluster_config.checked`."""
    cluster_config.require_no_secrets(config)
    pipeline = _pipeline(config)
    _lengthen_retries(pipeline.pipeline_spec)
    with tempfile.NamedTemporaryFile(suffix=".yaml") as file:
        compiler.Compiler().compile(pipeline, file.name)
        package, minutes = storage.read(file.name), config.kubeflow.deadline_minutes
    return package if isinstance(minutes, str) else _with_deadline(package, minutes)


def _with_deadline(package: bytes, minutes: float) -> bytes:
    """Written here, since the older stack's kfp has no such field. KFP reads it from 2.17 on."""
    spec, *platform = yaml.safe_load_all(package)
    kubernetes = platform[0]["platforms"]["kubernetes"] if platform else {"deploymentSpec": {}}
    kubernetes["pipelineConfig"] = {"activeDeadlineSeconds": math.ceil(60 * minutes)}
    return yaml.safe_dump_all([spec, {"platforms": {"kubernetes": kubernetes}}]).encode()


def _pipeline(config: Config) -> Any:
    settings, image = config.kubeflow, str(config.kubeflow.image)
    # Only the graph's shape counts here. The plan step builds it again with the run's own values.
    graph = nodes.by_step(config, provenance.describe_run(config, run_id=""), fingerprint="")
    only_for_the_client = {"kubeflow": {"host", "schedule", "root_keys"}}
    embedded = handoff.encode(config.model_dump(mode="json", exclude=only_for_the_client))
    # A step on a CPU is cheap to start, and finds for itself that it has nothing to do.
    may_repeat = config.train.device != "cpu"

    @dsl.pipeline(name=config.kubeflow_name, pipeline_root=settings.root)
    def wgan(data_path: str = config.data.path, overrides: list = []) -> None:  # noqa: B006
        """Trains an image generator, and pushes it if it passes the gate.

        Args:
            data_path: The images.
            overrides: Changes to settings, such as ["train.minutes=30"].
        """
        run = {
            "config": embedded,
            "overrides": overrides,
            "kubeflow_run": dsl.PIPELINE_JOB_ID_PLACEHOLDER,
        }
        notify = _notify_task(image)(**run)
        _place(notify, "notify", config)
        with dsl.ExitHandler(notify, name="run"):
            plan = _plan_task(image, list(graph), may_repeat)(data_path=data_path, **run)
            _place(plan, "plan", config)
            if not may_repeat:
                _add_work(plan, graph, config)
                return
            with dsl.If(plan.outputs[HAS_WORK] == "yes", name="something new"):
                _add_work(plan, graph, config)
            if settings.fail_when_blocked:
                with dsl.If(plan.outputs[HAS_WORK] == "no", name="nothing new"):
                    _add_alert(plan.outputs["verdict"], config)

    return wgan


def _add_work(plan: dsl.PipelineTask, graph: dict[str, Any], config: Config) -> None:
    image, made = str(config.kubeflow.image), dict[str, dsl.PipelineTask]()
    for step, node in graph.items():
        inputs = {
            name: made[nodes.step_name(source.producer_component_id)].outputs[source.output_key]
            for name, source in node.inputs.items()
        }
        component = _node_task(image, step, list(inputs), list(node.outputs))
        made[step] = component(node=plan.outputs[step], **inputs)
        made[step].after(*(made[nodes.step_name(one.id)] for one in node.upstream_nodes))
    made["results"] = _results_task(image)(report=made["report"].outputs["report"])
    for step, task in made.items():
        _place(task, step, config)
    if config.kubeflow.fail_when_blocked:
        _add_alert(made["results"].outputs["verdict"], config)


def _add_alert(verdict: Any, config: Config) -> None:
    _place(_alert_task(str(config.kubeflow.image))(verdict=verdict), "alert", config)


def _plan_task(image: str, steps: Iterable[str], may_repeat: bool) -> Any:
    outputs = [*steps, "verdict"]
    arguments = ["config: str", "data_path: str", "overrides: list", "kubeflow_run: str"]
    arguments += [f"{name}: dsl.OutputPath(str)" for name in outputs]
    body = [
        f"planned = entry.plan(config, data_path, overrides, kubeflow_run, {may_repeat})",
        *(f"Path({name}).write_text(planned[{name!r}])" for name in outputs),
        "return planned['has_work']",
    ]
    return _component("plan", arguments, body, image, returns=" -> str")


def _node_task(image: str, name: str, inputs: Iterable[str], outputs: Iterable[str]) -> Any:
    def mapping(names: Iterable[str]) -> str:
        return f"dict({', '.join(f'{one}={one}' for one in names)})"

    arguments = ["node: str", *(f"{one}: dsl.Input[dsl.Artifact]" for one in inputs)]
    arguments += [f"{one}: dsl.Output[dsl.Artifact]" for one in outputs]
    body = [f"entry.run_node(node, {mapping(inputs)}, {mapping(outputs)})"]
    return _component(name, arguments, body, image)


def _results_task(image: str) -> Any:
    arguments = [
        "report: dsl.Input[dsl.Artifact]",
        "metrics: dsl.Output[dsl.Metrics]",
        "page: dsl.Output[dsl.HTML]",
        "verdict: dsl.OutputPath(str)",
    ]
    body = ["Path(verdict).write_text(entry.results(report, metrics, page))"]
    return _component("results", arguments, body, image)


def _alert_task(image: str) -> Any:
    return _component("alert", ["verdict: str"], ["entry.alert(verdict)"], image)


def _notify_task(image: str) -> Any:
    arguments = ["config: str", "overrides: list", "kubeflow_run: str"]
    return _component("notify", arguments, ["entry.notify(config, overrides, kubeflow_run)"], image)


def _component(
    name: str, arguments: list[str], body: list[str], image: str, returns: str = ""
) -> Any:
    """KFP reads a component's signature and source, so one is written for each."""
    imports = ["from pathlib import Path", "from pipeline.kubeflow import entry"]
    lines = [
        f"def {name}({', '.join(arguments)}){returns}:\n",
        *(f"    {one}\n" for one in imports + body),
    ]
    source, file_name = "".join(lines), f"<wgan task {name}>"
    linecache.cache[file_name] = (len(source), None, lines, file_name)
    namespace = {"dsl": dsl, "__name__": __name__}
    exec(compile(source, file_name, "exec"), namespace)
    return dsl.component(namespace[name], base_image=image, install_kfp_package=False)


def _place(task: dsl.PipelineTask, step: str, config: Config) -> None:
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


def _lengthen_retries(spec: Any) -> None:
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
