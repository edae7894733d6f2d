"""A data set with the means to train on it and to put any candidate through the gate."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from components import image_records, model_folder, storage
from components.evaluator.extractors import catalog
from components.evaluator.gate import Case, judge
from components.evaluator.scoring import Collection, Reference, Workbench
from components.ingest.ingest import ingest
from components.served_model.snapshot import Served
from components.settings import BeamSettings, DataSettings, GateSettings
from components.training.run import training_data
from components.transform.transform import transform
from components.verdict import Verdict
from pipeline.local.preparation import prepare
from trainer import loop, record
from trainer.data import TrainingData
from trainer.settings import TrainSettings


class Keeper:
    def __init__(self, data: DataSettings, folder: Path, gate: GateSettings) -> None:
        self.folder, self.gate = folder, gate
        self.dataset = prepare(data, BeamSettings(), str(folder / "data"))
        self.reference = Reference.of(self.dataset)
        evaluation, cache = str(folder / "evaluation"), str(folder / "cache")
        self.bench = Workbench(catalog.settle(gate), BeamSettings(), evaluation, cache)

    def pixels(self, rows: Sequence[Any]) -> np.ndarray:
        chunks = {row.chunk for row in rows}
        shards = {c: list(image_records.read(f"{self.dataset.folder}/{c}")) for c in chunks}
        return np.stack([shards[row.chunk][row.position].pixels for row in rows])

    def train(
        self,
        name: str,
        data: TrainingData | None = None,
        observer: loop.Observer | None = None,
        **settings: Any,
    ) -> str:
        """Returns the model's folder, with its training record inside."""
        folder = self.folder / "runs" / name
        model = str(folder / loop.MODEL_FOLDER)
        if not storage.is_file(f"{model}/{model_folder.RECORD}"):
            data = data or training_data(self.dataset)
            with contextlib.suppress(loop.TrainingFailed):
                loop.train(
                    data, TrainSettings(batch_size=32, **settings), folder, observer=observer
                )
            storage.copy(str(folder / record.FILE_NAME), f"{model}/{model_folder.RECORD}")
        return model

    def collection(self, images: np.ndarray) -> Collection:
        path, decoded = self.folder / "samples.npy", str(self.folder / "decoded")
        np.save(path, images)
        data, shape = DataSettings(path=str(path)), self.dataset.shape
        ingest(data, shape[0], BeamSettings(), decoded)
        fitted = str(self.folder / "fitted")
        dataset = transform(
            decoded, data, BeamSettings(), fitted, shape=shape, whole=True, keep_repeats=True
        )
        return Collection(dataset, dataset.used())

    def judge(
        self, candidate: str | np.ndarray, baseline: str | None = None, **case: Any
    ) -> Verdict:
        source = candidate if isinstance(candidate, str) else self.collection(candidate)
        served = Served(baseline, 1) if baseline else None
        return judge(
            Case(source, case.pop("reference", self.reference), served, **case),
            self.gate,
            self.bench,
        )
