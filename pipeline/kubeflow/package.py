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
from kfp import compiler, dsl

from components.io import storage
from pipeline import provenance
from pipeline.config import Config
from pipeline.kubeflow import cluster_config, handoff, nodes, placement

HAS_WORK = "Output"  # what `plan` returns: `kfp.local` finds a condition's value nowhere else


def compiled(config: Config) -> bytes:
    """Returns the KFP package, in YAML, for a config that has passed `cluster_config.checked`."""
    cluster_config.require_no_secrets(config)
    pipeline = _pipeline(config)
    placement.lengthen_retries(pipeline.pipeline_spec)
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
        placement.place(notify, "notify", config)
        with dsl.ExitHandler(notify, name="run"):
            plan = _plan_task(image, list(graph), may_repeat)(data_path=data_path, **run)
            placement.place(plan, "plan", config)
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
        placement.place(task, step, config)
    if config.kubeflow.fail_when_blocked:
        _add_alert(made["results"].outputs["verdict"], config)


def _add_alert(verdict: Any, config: Config) -> None:
    placement.place(_alert_task(str(config.kubeflow.image))(verdict=verdict), "alert", config)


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
