"""KFP's lightweight components. Each is a few lines that call `entry` in the image."""

import linecache
from collections.abc import Iterable
from typing import Any

from kfp import dsl

HAS_WORK = "Output"  # what `plan` returns: `kfp.local` finds a condition's value nowhere else


def plan(image: str, steps: Iterable[str], may_repeat: bool) -> Any:
    outputs = [*steps, "verdict"]
    arguments = ["config: str", "data_path: str", "overrides: list", "kubeflow_run: str"]
    arguments += [f"{name}: dsl.OutputPath(str)" for name in outputs]
    body = [
        f"planned = entry.plan(config, data_path, overrides, kubeflow_run, {may_repeat})",
        *(f"Path({name}).write_text(planned[{name!r}])" for name in outputs),
        "return planned['has_work']",
    ]
    return _component("plan", arguments, body, image, returns=" -> str")


def node(image: str, name: str, inputs: Iterable[str], outputs: Iterable[str]) -> Any:
    def mapping(names: Iterable[str]) -> str:
        return f"dict({', '.join(f'{one}={one}' for one in names)})"

    arguments = ["node: str", *(f"{one}: dsl.Input[dsl.Artifact]" for one in inputs)]
    arguments += [f"{one}: dsl.Output[dsl.Artifact]" for one in outputs]
    body = [f"entry.run_node(node, {mapping(inputs)}, {mapping(outputs)})"]
    return _component(name, arguments, body, image)


def results(image: str) -> Any:
    arguments = [
        "report: dsl.Input[dsl.Artifact]",
        "metrics: dsl.Output[dsl.Metrics]",
        "page: dsl.Output[dsl.HTML]",
        "verdict: dsl.OutputPath(str)",
    ]
    body = ["Path(verdict).write_text(entry.results(report, metrics, page))"]
    return _component("results", arguments, body, image)


def alert(image: str) -> Any:
    return _component("alert", ["verdict: str"], ["entry.alert(verdict)"], image)


def notify(image: str) -> Any:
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
