"""The TFX components. Each folder holds a thin `component.py` beside plain modules."""

import importlib
from typing import Any

import trainer  # chooses Keras 2 before anything here imports TensorFlow

_FOLDERS = {
    "ImageIngest": "ingest",
    "ImageTransform": "transform",
    "ServedModel": "served_model",
    "DataCheck": "data_check",
    "Trainer": "training",
    "GanEvaluator": "evaluator",
    "ServingCheck": "serving_check",
    "GatedPusher": "pusher",
}
__all__ = list(_FOLDERS)


def __getattr__(name: str) -> Any:
    """On first use, because importing TFX takes seconds."""
    if name not in _FOLDERS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    trainer.set_environment()  # which `import wgan` undoes
    return getattr(importlib.import_module(f"{__name__}.{_FOLDERS[name]}.component"), name)
