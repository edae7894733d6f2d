"""The training runs that a folder holds, each in a folder named by its key."""

from components.io import deletion, model_folder, storage
from trainer.common.hashes import DIGEST

KEPT = 5
FILES = (
    r"(checkpoint(\.previous|\.level)?\.safetensors|record\.jsonl|samples/\d{8}\.png"
    r"|seen_images\.npz)"
    r"(\.partial|\.damaged)?"
    rf"|tensorboard/events\.out\.tfevents\..+|model/({model_folder.FILES})"
)


def newest_first(runs: str) -> list[deletion.Proof]:
    keys = storage.children(runs)
    found = (deletion.by_name(storage.join(runs, key), DIGEST, FILES) for key in keys)
    return sorted((run for run in found if run.files), key=lambda run: -run.stamp)


def make_room(runs: str, key: str, needed: str | None = None) -> None:
    """For the run with that key. It comes before training, so a run that fails has pruned too."""
    others = [run for run in newest_first(runs) if run.path != storage.join(runs, key)]
    for run in others[KEPT - 1 :]:
        if not f"{needed}/".startswith(f"{run.path}/"):
            deletion.remove(run)
