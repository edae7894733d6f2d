"""Runs the trainer on a transformed data set, in a folder that outlives the pipeline run."""

from components import deletion, model_folder, storage
from components.served_model.snapshot import Served
from components.training import warm_up
from components.transform.dataset import Dataset
from components.transform.split import HELD_OUT, TRAIN
from trainer import loop, progress, record
from trainer.data import RecordImages, TrainingData
from trainer.loop import checkpoints
from trainer.settings import TrainSettings, digest

_KEPT_RUNS = 5
_RUN_FILES = (
    r"(checkpoint(\.previous)?\.safetensors|record\.jsonl|samples/\d{8}\.png)(\.partial|\.damaged)?"
    rf"|tensorboard/events\.out\.tfevents\..+|model/({model_folder.FILES})"
)


def training_data(dataset: Dataset, served: Served | None = None) -> TrainingData:
    """The served model's labels keep their numbers, so that its clients keep working."""
    known_labels = model_folder.labels(served.folder) if served else []

    def images(split: str) -> RecordImages:
        shards = dataset.shards(split)
        return RecordImages(list(shards), list(shards.values()), dataset.shape)

    names = {row.label or "" for row in dataset.used()} if dataset.labels else set()
    labels = (*known_labels, *sorted(names - set(known_labels))) if names else ()
    return TrainingData(
        images(TRAIN), images(HELD_OUT), dataset.fingerprint, labels, dataset.split_rule
    )


def train_candidate(
    dataset: Dataset, settings: TrainSettings, served: Served | None, runs: str, candidate: str
) -> None:
    """Fills `candidate`, also when training fails: the gate then says why it is blocked."""
    data = training_data(dataset, served)
    # Each config and data set trains in its own folder, so none resumes another by accident.
    run_key = digest(loop.run_identity(data, settings))
    folder = storage.join(runs, run_key)
    checkpoint = storage.join(folder, checkpoints.LATEST)

    warm_start = None
    if served and storage.is_file(earlier := storage.join(served.folder, model_folder.CHECKPOINT)):
        warm_start = earlier if settings.warm_start else None
        if not storage.is_file(checkpoint) and model_folder.holds(served.folder, run_key):
            storage.copy(earlier, checkpoint)
    elif settings.warm_start:
        progress.warn("train.warm_start: no checkpoint is served yet, so training starts afresh.")

    try:
        result = loop.train(data, settings, folder, warm_start=warm_start)
    except loop.TrainingFailed as failure:
        result = failure.result
    end = result.record.end
    storage.copy_folder(result.model, candidate)
    storage.copy(checkpoint, storage.join(candidate, model_folder.CHECKPOINT))
    storage.copy(
        storage.join(folder, record.FILE_NAME), storage.join(candidate, model_folder.RECORD)
    )
    warm_up.write(candidate)
    training = {
        "steps": end["step"],
        "resumed_from_step": result.resumed_from_step,
        "seconds": end["seconds"],
        "outcome": end["outcome"],
        "interventions": [event["message"] for event in result.record.interventions],
        "run_key": run_key,
        "data_fingerprint": dataset.fingerprint,
        "folder": folder,
    }
    model_folder.write(candidate, model_folder.TRAINING, training)
    _forget_old_runs(runs, run_key)
    progress.finish("Train", _summary(result))


def _forget_old_runs(runs: str, current: str) -> None:
    files = sorted(storage.files_under(runs), key=lambda file: -file.stamp)
    keys = dict.fromkeys([current, *(storage.relative(f.path, runs).split("/")[0] for f in files)])
    ours = (deletion.by_name(storage.join(runs, key), deletion.DIGEST, _RUN_FILES) for key in keys)
    for run in [run for run in ours if run.files][_KEPT_RUNS:]:
        deletion.remove(run)


def _summary(result: loop.Result) -> str:
    start, end = result.record.start, result.record.end
    if end["outcome"] != "completed":
        return str(end["message"])
    if result.resumed_from_step == end["step"]:
        return f"already trained for {end['step']:,} steps on this data with these settings"
    replicas = f" × {start['replicas']}" if start["replicas"] > 1 else ""
    resumed = (
        f", resumed from step {result.resumed_from_step:,}" if result.resumed_from_step else ""
    )
    return (
        f"{end['step']:,} steps in {end['seconds']:.0f} s on {start['device'].upper()}"
        f"{replicas}{resumed}"
    )
