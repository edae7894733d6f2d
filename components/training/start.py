"""What a training run in the pipeline starts from, and which run it is."""

import hashlib

from components.io import model_folder, storage
from components.served_model.snapshot import Served
from components.training.folders import checkpoint_at
from trainer.common import progress
from trainer.common.hashes import digest
from trainer.data import TrainingData
from trainer.loop import checkpoints, resume
from trainer.loop.checkpoints import LATEST
from trainer.loop.resume import InitOptions
from trainer.loop.saving import PREVIOUS
from trainer.settings import TrainSettings


def run_key(data: TrainingData, settings: TrainSettings, served: Served | None, runs: str) -> str:
    """Each config and data set trains in its own folder, so none resumes another by accident."""
    identity = resume.run_identity(data, settings)
    if path := settings.warm_start_path:  # which may hold another model by now
        return digest([identity, hashlib.sha256(storage.read(checkpoint_at(path))).hexdigest()])
    keeps_order = served and model_folder.labels(served.folder)
    for then in resume.as_first_released(identity):
        may_resume = then["labels"] == identity["labels"] or not keeps_order
        if may_resume and _is_released_run(digest(then), served, runs):
            return digest(then)
    return digest(identity)


def _is_released_run(key: str, served: Served | None, runs: str) -> bool:
    paths = [storage.join(runs, key, name) for name in (LATEST, PREVIOUS)]
    if served and model_folder.holds(served.folder, key):
        paths.append(storage.join(served.folder, model_folder.CHECKPOINT))
    return any(one and one.began_in_first_release for one in map(checkpoints.peek, paths))


def init_options(settings: TrainSettings, served: Served | None, runs: str) -> InitOptions:
    checkpoint = title = None
    if title := settings.warm_start_path:
        checkpoint = checkpoint_at(title)
    elif settings.warm_start:
        if served and storage.is_file(path := storage.join(served.folder, model_folder.CHECKPOINT)):
            checkpoint, title = path, served.title
        else:
            progress.warn(
                "train.warm_start: no checkpoint is served yet, so training starts afresh."
            )
    # The served model's clients may send latent vectors.
    latent_size = served and served.facts(model_folder.DESCRIPTION).get("latent_size")
    return InitOptions(
        warm_start=checkpoint,
        warm_start_title=title,
        other_runs=[storage.join(runs, key) for key in storage.children(runs)],
        preferred={"latent_size": latent_size} if latent_size else {},
    )
