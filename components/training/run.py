"""Runs the trainer on a transformed data set, in a folder that outlives the pipeline run."""

import contextlib
import hashlib
import re
from dataclasses import replace

import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from components.classifier import scorer
from components.generator import NotFinite
from components.io import model_folder, storage
from components.served_model.snapshot import Served
from components.training import folders, history
from components.training.folders import checkpoint_at
from components.transform.dataset import Dataset
from components.transform.split import HELD_OUT, TRAIN
from trainer import loop, record
from trainer.common import progress
from trainer.common.description import Labels, in_order
from trainer.common.hashes import digest
from trainer.data import RecordImages, TrainingData
from trainer.loop import checkpoints, resume
from trainer.loop.checkpoints import LATEST
from trainer.loop.resume import InitOptions
from trainer.loop.saving import PREVIOUS
from trainer.settings import TrainSettings

# The folder outlives a run, so it may also hold what a killed export left, or someone's notes.
_EXPORTED = (
    r"(saved_model|fingerprint)\.pb|variables/variables\.(index|data-\d+-of-\d+)"
    r"|assets/.+|assets\.extra/model\.json"
)
_BATCH_SIZES = (1, 8)


def training_data(dataset: Dataset, served: Served | None = None) -> TrainingData:
    """Returns the data set in the form that the trainer takes.

    The served model's labels keep their numbers, so that its clients keep working.
    """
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
    """Trains or resumes a model, and writes its export, checkpoint and record to `candidate`.

    It does so also when training fails: the gate then says why the model is blocked.
    """
    dataset, learned = history.plan(dataset, settings, served)
    data = training_data(dataset, served)
    key = run_key(data, settings, served, runs)
    folder = storage.join(runs, key)
    checkpoint = storage.join(folder, checkpoints.LATEST)
    folders.make_room(runs, key, settings.warm_start_path)
    history.keep(learned, checkpoint)

    if served and not storage.is_file(checkpoint) and model_folder.holds(served.folder, key):
        storage.copy(storage.join(served.folder, model_folder.CHECKPOINT), checkpoint)

    try:
        trained = {row.label or "" for row in dataset.used(TRAIN)}
        reserved = {name for name in data.labels if data.spellings.get(name, name) not in trained}
        options = replace(init_options(settings, served, runs), reserved_labels=reserved)
        result = loop.train(data, settings, folder, options=options)
    except loop.TrainingFailed as failure:
        result = failure.result
    began, end = result.record.start, result.record.end
    for name in storage.names_under(result.model):
        if re.fullmatch(_EXPORTED, name):
            storage.copy(storage.join(result.model, name), storage.join(candidate, name))
    storage.copy(checkpoint, storage.join(candidate, model_folder.CHECKPOINT))
    history.hand_on(checkpoint, candidate, key)
    storage.copy(
        storage.join(folder, record.FILE_NAME), storage.join(candidate, model_folder.RECORD)
    )
    write_warm_up_requests(candidate)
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
        "run_key": key,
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


def run_key(data: TrainingData, settings: TrainSettings, served: Served | None, runs: str) -> str:
    """Returns the name of the training folder for this data and these settings.

    Each config and data set has its own, so none resumes another by accident.
    """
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
    """Returns the options to start from: any warm-start checkpoint, and the served latent size."""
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


def write_warm_up_requests(model: str) -> None:
    """Writes TensorFlow Serving's warm-up requests for each of the model's signatures."""
    description = model_folder.read(model, model_folder.DESCRIPTION)
    offered = Labels.from_description(description).offered
    with tf.io.TFRecordWriter(storage.join(model, model_folder.WARM_UP)) as writer:
        for count in _BATCH_SIZES:
            seed = {"seed": np.arange(count, dtype=np.int64)}
            latent = {"latent": np.zeros((count, description["latent_size"]), np.float32)}
            label = {"label": np.full(count, offered[0], np.int64)} if offered else {}
            for name, inputs in (("serving_default", seed), ("png", seed), ("from_latent", latent)):
                writer.write(_logged_request(name, inputs | label))


def _logged_request(signature: str, inputs: dict[str, np.ndarray]) -> bytes:
    log = prediction_log_pb2.PredictionLog()
    log.predict_log.request.model_spec.signature_name = signature
    for name, value in inputs.items():
        log.predict_log.request.inputs[name].CopyFrom(tf.make_tensor_proto(value))
    return bytes(log.SerializeToString(deterministic=True))
