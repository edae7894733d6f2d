"""A data set with the means to train on it and to put any candidate through the gate."""

import contextlib
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import EMOJI, WORK
from components.evaluator.case import Case
from components.evaluator.features import Workers
from components.evaluator.gate import judge
from components.evaluator.reference import Collection, Reference
from components.ingest.ingest import ingest
from components.io import image_records, model_folder, storage
from components.served_model.snapshot import Served
from components.settings import BeamSettings, DataSettings, GateSettings
from components.training.run import training_data
from components.transform.transform import prepare, transform
from components.verdict import Verdict
from pipeline.sample import ARCHIVE
from trainer import loop, record
from trainer.data import TrainingData
from trainer.loop.loop import Observer
from trainer.loop.resume import InitOptions
from trainer.loop.run import MODEL_FOLDER
from trainer.settings import TrainSettings


class Keeper:
    def __init__(self, data: DataSettings, folder: Path, gate: GateSettings) -> None:
        self.folder, self.gate = folder, gate
        self.dataset = prepare(data, BeamSettings(), str(folder / "data"))
        self.reference = Reference.from_dataset(self.dataset)
        evaluation, cache = str(folder / "evaluation"), str(folder / "cache")
        self.workers = Workers(BeamSettings(), evaluation, cache)

    def pixels(self, rows: Sequence[Any]) -> np.ndarray:
        chunks = {row.chunk for row in rows}
        shards = {c: list(image_records.read(f"{self.dataset.folder}/{c}")) for c in chunks}
        return np.stack([shards[row.chunk][row.position].pixels for row in rows])

    def train(
        self,
        name: str,
        data: TrainingData | None = None,
        observer: Observer | None = None,
        **settings: Any,
    ) -> str:
        """Returns the model's folder, with its training record inside.

        As in the pipeline, it goes on from a run that differs only in having a smaller budget.
        """
        folder = self.folder / "runs" / name
        model = str(folder / MODEL_FOLDER)
        if not storage.is_file(f"{model}/{model_folder.RECORD}"):
            data = data or training_data(self.dataset)
            how = TrainSettings(**settings)
            with contextlib.suppress(loop.TrainingFailed):
                others = [str(one) for one in folder.parent.glob("*")]
                options = InitOptions(how.warm_start_path, other_runs=others)
                loop.train(data, how, folder, options=options, observer=observer)
            storage.copy(str(folder / record.FILE_NAME), f"{model}/{model_folder.RECORD}")
        return model

    def timed(self, seconds: int, seed: int = 0) -> str:
        return self.train(f"{seconds}s-seed-{seed}", minutes=seconds / 60, seed=seed)

    def stepped(self, steps: int, seed: int = 0) -> str:
        return self.train(f"{steps}-steps-seed-{seed}", steps=steps, seed=seed)

    def collection(self, images: np.ndarray, labels: np.ndarray | None = None) -> Collection:
        path, decoded = self.folder / "samples.npz", str(self.folder / "decoded")
        np.savez(path, images=images, **{} if labels is None else {"labels": labels})
        data, shape = DataSettings(path=str(path)), self.dataset.shape
        ingest(data, shape[0], BeamSettings(), decoded)
        fitted = str(self.folder / "fitted")
        dataset = transform(
            decoded, data, BeamSettings(), fitted, shape=shape, whole=True, keep_repeats=True
        )
        return Collection(dataset, dataset.used())

    def judge(
        self, candidate: str | np.ndarray | Collection, baseline: str | None = None, **case: Any
    ) -> Verdict:
        source = self.collection(candidate) if isinstance(candidate, np.ndarray) else candidate
        served = Served(baseline, 1) if baseline else None
        real = case.pop("reference", self.reference)
        return judge(Case(source, real, self.gate, self.workers, served, **case))


_AT_HAND = {"fashion": str(ARCHIVE), "emoji": EMOJI}


@functools.cache
def keeper_of(name: str, extractor: str = "resnet18") -> Keeper:
    """`name` is a data set's, or that and a size, as in `emoji-32`.

    The path of one that is not at hand is in the variable of its name, such as CIFAR or FLOWERS,
    and its `data.group`, if it has one, in the likes of FACES_GROUP.
    """
    source, _, size = name.partition("-")
    path = _AT_HAND.get(source) or os.path.abspath(os.environ[source.upper()])
    group = os.environ.get(f"{source.upper()}_GROUP", "auto")
    data = DataSettings(path=path, size=int(size) if size else "auto", group=group)
    return Keeper(data, WORK / name, GateSettings.model_validate({"extractor": extractor}))
