"""Keeps the released names of modules importable after their code has moved."""

import importlib
import importlib.abc
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

MOVED = {
    "components.evaluator.extractors.layers": "trainer.networks.pretrained.layers",
    "components.evaluator.extractors.resnet": "trainer.networks.pretrained.resnet",
    "components.lease": "components.registry.lease",
    "components.pusher.rollback": "components.registry.rollback",
    "components.serving_folder": "components.registry.folder",
    "pipeline.config_errors": "pipeline.config.errors",
    "pipeline.config_file": "pipeline.config.reading",
    "pipeline.follower": "pipeline.local.follower",
    "pipeline.history": "components.registry.history",
    "pipeline.local_runner": "pipeline.local.runner",
    "pipeline.preflight": "pipeline.local.preflight",
    "pipeline.preparation": "pipeline.local.preparation",
    "pipeline.report": "components.report",
    "pipeline.served": "pipeline.local.served",
    "pipeline.standalone": "pipeline.local.standalone",
    "pipeline.starter_config": "pipeline.config.starter",
    "pipeline.status": "components.registry.status",
    "pipeline.study": "pipeline.experiments.study",
    "pipeline.tune": "pipeline.experiments.tune",
    "pipeline.unchanged": "pipeline.local.unchanged",
    "pipeline.workdir": "pipeline.local.workdir",
    "pipeline.yardstick": "pipeline.experiments.yardstick",
    "trainer.augment": "trainer.step.augment",
    "trainer.batches": "trainer.step.batches",
    "trainer.checkpoints": "trainer.loop.checkpoints",
    "trainer.cluster": "trainer.devices.cluster",
    "trainer.control": "trainer.loop.control",
    "trainer.correction": "trainer.loop.correction",
    "trainer.losses": "trainer.step.losses",
    "trainer.model": "trainer.step.model",
    "trainer.monitor": "trainer.loop.journal",
    "trainer.networks.built_in": "trainer.networks.generation1",
    "trainer.orthogonal": "trainer.step.orthogonal",
    "trainer.signals": "trainer.loop.signals",
    "trainer.stepper": "trainer.step.stepper",
    "trainer.strategy": "trainer.devices.strategy",
    "trainer.tpu_check": "trainer.devices.tpu_check",
    "trainer.tpu_check.environment": "trainer.devices.tpu_check.compiler",
}


def _new_name(name: str) -> str | None:
    old = max((old for old in MOVED if f"{name}.".startswith(f"{old}.")), key=len, default=None)
    return old and MOVED[old] + name.removeprefix(old)


class Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        new = _new_name(name)
        return ModuleSpec(name, self) if new and importlib.util.find_spec(new) else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(str(_new_name(module.__name__)))
