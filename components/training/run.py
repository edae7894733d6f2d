"""Runs the trainer on a transformed data set, in a folder that outlives the pipeline run."""

import contextlib
import re
from dataclasses import replace

from components.classifier import scorer
from components.generator import NotFinite
from components.io import model_folder, storage
from components.served_model.snapshot import Served
from components.training import folders, history, start, warm_up
from components.transform.dataset import Dataset
from components.transform.split import HELD_OUT, TRAIN
from trainer import loop, record
from trainer.common import progress
from trainer.common.description import Labels, in_order
from trainer.data import RecordImages, TrainingData
from trainer.loop import checkpoints
from trainer.settings import TrainSettings

# The folder outlives a run, so it may also hold what a killed export left, or someone's notes.
_EXPORTED = (
    r"(saved_model|fingerprint)\.pb|variables/variables\.(index|data-\d+-of-\d+)"
    r"|assets/.+|assets\.extra/model\.json"
)


def training_data(dataset: Dataset, served: Served | None = None) -> TrainingData:
    """The served model's labels keep their numbers, so that its clients keep working."""
    known_labels = model_folder.labels(served.folder) if served else []

    def images(split: str) -> RecordImages:
        shards = dataset.shards(split)
        return RecordImages(
            list(shards), list(shards.values()), dataset.shape, dataset.masks(split)
        )

    names = {row.label or "" for row in dataset.used()} if dataset.labels else set()
    known = Labels(known_labels)
    numbers = {name: known.find(name) for name in names}
    spellings = {
        known_labels[number]: name for name, number in numbers.items() if number is not None
    }
    labels = (*known_labels, *in_order(names - set(spellings.values()))) if names else ()
    return TrainingData(
        images(TRAIN), images(HELD_OUT), dataset.fingerprint, labels, dataset.split_rule, spellings
    )


def train_candidate(
    dataset: Dataset, settings: TrainSettings, served: Served | None, runs: str, candidate: str
) -> None:
    """Fills `candidate`, also when training fails: the gate then says why it is blocked."""
    dataset, learned = history.plan(dataset, settings, served)
    data = training_data(dataset, served)
    run_key = start.run_key(data, settings, served, runs)
    folder = storage.join(runs, run_key)
    checkpoint = storage.join(folder, checkpoints.LATEST)
    folders.make_room(runs, run_key, settings.warm_start_path)
    history.keep(learned, checkpoint)

    if served and not storage.is_file(checkpoint) and model_folder.holds(served.folder, run_key):
        storage.copy(storage.join(served.folder, model_folder.CHECKPOINT), checkpoint)

    try:
        trained = {row.label or "" for row in dataset.used(TRAIN)}
        reserved = {name for name in data.labels if data.spellings.get(name, name) not in trained}
        options = replace(start.init_options(settings, served, runs), reserved_labels=reserved)
        result = loop.train(data, settings, folder, options=options)
    except loop.TrainingFailed as failure:
        result = failure.result
    began, end = result.record.start, result.record.end
    for name in storage.names_under(result.model):
        if re.fullmatch(_EXPORTED, name):
            storage.copy(storage.join(result.model, name), storage.join(candidate, name))
    storage.copy(checkpoint, storage.join(candidate, model_folder.CHECKPOINT))
    history.hand_on(checkpoint, candidate, run_key)
    storage.copy(
        storage.join(folder, record.FILE_NAME), storage.join(candidate, model_folder.RECORD)
    )
    warm_up.write(candidate)
    if settings.conditional and end["outcome"] == "completed":
        # A resumed run keeps the numbers that it began with.
        numbered = replace(data, labels=tuple(model_folder.labels(candidate)))
        with contextlib.suppress(NotFinite):  # the gate says so
            scorer.write(candidate, numbered, end["step"])
    training = {
        "steps": end["step"],
        "total_steps": began.get("earlier_steps", 0) + end["step"],
        "started_from": began.get("started_from"),
        "resumed_from_step": result.resumed_from_step,
        "seconds": end["seconds"],
        "outcome": end["outcome"],
        "interventions": [event["message"] for event in result.record.interventions],
        "run_key": run_key,
        "data_fingerprint": dataset.fingerprint,
        "folder": folder,
    }
    model_folder.write(candidate, model_folder.TRAINING, training)
    progress.finish("Train", _summary(result))


def _summary(result: loop.Result) -> str:
    began, end = result.record.start, result.record.end
    if end["outcome"] != "completed":
        return str(end["message"])
    if result.resumed_from_step == end["step"]:
        return f"already trained for {end['step']:,} steps on this data with these settings"
    replicas = f" × {began['replicas']}" if began["replicas"] > 1 else ""
    resumed = (
        f", resumed from step {result.resumed_from_step:,}" if result.resumed_from_step else ""
    )
    return (
        f"{end['step']:,} steps in {end['seconds']:.0f} s on {began['device'].upper()}"
        f"{replicas}{resumed}{result.record.lineage}"
    )
