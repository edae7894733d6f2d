"""Runs a compiled package's tasks as KFP's driver and launcher do, but in this process.

Each task gets a fresh disk with its inputs downloaded, input artifacts come without a schema, an
`executor-logs` output is added, and empty folders are not uploaded.
"""

import graphlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import yaml
from kfp.dsl import executor

from components.io import storage

PLAIN = {"schemaTitle": "system.Artifact"}


class Backend:
    def __init__(self, package, folder):
        self.spec, *_ = yaml.safe_load_all(package)
        self.folder, self.tasks = folder, self.spec["root"]["dag"]["tasks"]
        self.parameters, self.metadata, self.exit_tasks = {}, {}, []
        if handled := self.spec["components"].get("comp-exit-handler-1"):
            del self.tasks["exit-handler-1"]
            self.exit_tasks = list(self.tasks)
            self.tasks |= handled["dag"]["tasks"]

    def run(self, **given):
        defaults = self.spec["root"]["inputDefinitions"]["parameters"]
        arguments = {name: one["defaultValue"] for name, one in defaults.items()} | given
        needs = {name: task.get("dependentTasks", []) for name, task in self.tasks.items()}
        needs = {name: some for name, some in needs.items() if name not in self.exit_tasks}
        try:
            for name in graphlib.TopologicalSorter(needs).static_order():
                self.run_task(name, arguments)
        finally:
            for name in self.exit_tasks:
                self.run_task(name, arguments)

    def stored(self, task, output):
        return self.folder / "bucket" / task / output

    def run_task(self, name, arguments):
        task = self.tasks[name]
        component = self.spec["components"][task["componentRef"]["name"]]
        outputs = component.get("outputDefinitions", {})
        with tempfile.TemporaryDirectory(dir=self.folder) as disk:
            made = {
                key: Path(disk, "out", key)
                for key in [*outputs.get("artifacts", {}), "executor-logs"]
            }
            files = {key: Path(disk, key) for key in outputs.get("parameters", {})}
            payload = {
                "inputs": {
                    "parameterValues": {
                        key: self.value(source, arguments)
                        for key, source in task["inputs"].get("parameters", {}).items()
                    },
                    "artifacts": {
                        key: self.download(source["taskOutputArtifact"], Path(disk, "in", key))
                        for key, source in task["inputs"].get("artifacts", {}).items()
                    },
                },
                "outputs": {
                    "parameters": {key: {"outputFile": str(path)} for key, path in files.items()},
                    "artifacts": {
                        key: artifact(
                            path,
                            outputs.get("artifacts", {}).get(key, {}).get("artifactType", PLAIN),
                        )
                        for key, path in made.items()
                    },
                    "outputFile": f"{disk}/output_metadata.json",
                },
            }
            container = self.spec["deploymentSpec"]["executors"][component["executorLabel"]][
                "container"
            ]
            functions = {}
            exec(container["command"][-1], functions)
            variables = {one["name"]: one["value"] for one in container.get("env", [])}
            with mock.patch.dict(os.environ, variables):
                executor.Executor(payload, functions[container["args"][-1]]).execute()

            self.metadata[name] = json.loads(Path(disk, "output_metadata.json").read_text())
            written = {key: path.read_text() for key, path in files.items() if path.exists()}
            self.parameters[name] = written | self.metadata[name].get("parameterValues", {})
            for key, path in made.items():
                upload = storage.copy if path.is_file() else storage.copy_folder
                upload(str(path), str(self.stored(name, key)))

    def value(self, source, arguments):
        if produced := source.get("taskOutputParameter"):
            return self.parameters[produced["producerTask"]][produced["outputParameterKey"]]
        if "runtimeValue" in source:
            constant = source["runtimeValue"]["constant"]
            return "kfp-run-7" if constant == "{{$.pipeline_job_uuid}}" else constant
        return arguments[source["componentInputParameter"].removeprefix("pipelinechannel--")]

    def download(self, source, path):
        shutil.copytree(self.stored(source["producerTask"], source["outputArtifactKey"]), path)
        return artifact(path, {"instanceSchema": ""})


def artifact(path, kind):
    return {"artifacts": [{"name": "7", "type": kind, "uri": str(path), "metadata": {}}]}
