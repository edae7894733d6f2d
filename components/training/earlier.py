"""Finds the checkpoint that `train.warm_start` names, without loading a framework."""

import posixpath

from components.io import model_folder, storage
from components.registry.folder import ServingFolder
from trainer.common.errors import InputError


def checkpoint_at(path: str) -> str:
    """`path` is the file itself, a model's folder, or a training run's."""
    inside = (model_folder.CHECKPOINT, posixpath.basename(model_folder.CHECKPOINT))
    for place in (path, *(storage.join(path, name) for name in inside)):
        if storage.is_file(place):
            return place
    versions = ServingFolder(path).versions()
    example = f", such as {storage.join(path, str(versions[-1]))}" if versions else ""
    raise InputError(
        f"train.warm_start: {path} holds no checkpoint. Name a served version{example}, a run's "
        "candidate, or a checkpoint's file."
    )
