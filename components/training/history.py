"""Fits this run's split to what earlier models trained on, and records what this one does."""

import contextlib
import posixpath

from components.io import seen_list, storage
from components.served_model.snapshot import Served
from components.settings import MIN_HELD_OUT, MIN_TRAINING
from components.training.folders import checkpoint_at
from components.transform import seen, split
from components.transform.dataset import Dataset
from components.transform.seen import Seen
from components.transform.split import HELD_OUT, TRAIN
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.settings import TrainSettings


def plan(dataset: Dataset, settings: TrainSettings, served: Served | None) -> tuple[Dataset, Seen]:
    """Returns the data, split to suit earlier models, and all that the new one will have seen."""
    baseline = seen.by_model(served.folder, dataset) if served else None
    if path := settings.warm_start_path:
        start, title = seen.by_checkpoint(checkpoint_at(path), dataset), path
    else:
        start, title = baseline if settings.warm_start else None, served.title if served else ""
    if path and not start:
        progress.warn(
            f"train.warm_start: {path} was not trained by a pipeline, so its images are not known. "
            "Leave any that it trained on out of the data."
        )
    elif start and start.is_assumed:
        progress.warn(
            f"train.warm_start: {title} keeps no list of its images, so they are known only by "
            "their exact pixels. If they have been saved again since, train afresh once."
        )

    # The baseline must neither undo a change of data.holdout, nor leave too little to judge by.
    # Where it is passed over, the gate leaves out what it trained on.
    planned = seen.followed(dataset, start, baseline)
    least = max(MIN_HELD_OUT, _count(dataset, HELD_OUT) / 2)
    is_fit = _count(planned, HELD_OUT) >= least and _count(planned, TRAIN) >= MIN_TRAINING
    if baseline and not (is_fit and baseline.split_rule == dataset.split_rule):
        planned = seen.followed(dataset, start)
    met = start.sides(planned.decoded()) if start and planned.split_rule == split.OWN_TESTS else {}
    tests = split.distinct(planned.used(HELD_OUT))
    left = sum(met.get(split.group(row)) != TRAIN for row in tests)
    if left < min(MIN_HELD_OUT, _count(dataset, HELD_OUT)):
        raise InputError(
            f"train.warm_start: {title} has trained on all but {left} of the images that could be "
            f"held out, and the gate needs {MIN_HELD_OUT}. Add new images, or set "
            "train.warm_start=false for one run."
        )
    own = Seen.from_dataset(planned)
    return planned, own.after(start or own)


def keep(learned: Seen, checkpoint: str) -> None:
    """Saves the list of learned images beside a run's checkpoint, merged with any list there.

    A resumed run may have started from another model than this run would.
    """
    with contextlib.suppress(FileNotFoundError, seen_list.Damaged):
        learned = learned.after(Seen.load(seen.beside(checkpoint)))
    learned.save(seen.beside(checkpoint))


def hand_on(checkpoint: str, candidate: str, run_key: str) -> None:
    """Copies the run's list of images beside the candidate's folder.

    It stays outside that folder, which may then be handed to anyone.
    """
    storage.copy(seen.beside(checkpoint), seen_list.path_in(posixpath.dirname(candidate), run_key))


def _count(dataset: Dataset, side: str) -> int:
    return len(split.distinct(dataset.used(side)))
