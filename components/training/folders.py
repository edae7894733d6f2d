"""The folders of training runs, and the checkpoint that `train.warm_start` names. No framework."""

import posixpath

from components.io import deletion, model_folder, storage
from components.registry.folder import ServingFolder
from trainer.common.errors import InputError
from trainer.common.hashes import DIGEST

KEPT = 5
FILES = (
    r"(checkpoint(\.previous|\.level)?\.safetensors|record\.jsonl|samples/\d{8}\.png"
    r"|seen_images\.npz)"
    r"(\.partial|\.damaged)?"
    rf"|tensorboard/events\.out\.tfevents\..+|model/({model_folder.FILES})"
)


def newest_first(runs: str) -> list[deletion.Proof]:
    """Returns a deletion proof for each training run's folder, newest first."""
    keys = storage.children(runs)
    found = (deletion.by_name(storage.join(runs, key), DIGEST, FILES) for key in keys)
    return sorted((run for run in found if run.files), key=lambda run: -run.stamp)


def make_room(runs: str, key: str, needed: str | None = None) -> None:
    """Deletes the oldest training folders, except the one for `key` and any that holds `needed`.

    It comes before training, so a run that fails has pruned too.
    """
    others = [run for run in newest_first(runs) if run.path != storage.join(runs, key)]
    for run in others[KEPT - 1 :]:
        if not f"{needed}/".startswith(f"{run.path}/"):
            deletion.remove(run)


def checkpoint_at(path: str) -> str:
    """Returns the checkpoint that `path` names: the file itself, or a model's or a run's folder."""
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
