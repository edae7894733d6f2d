"""Trainer: WGAN-GP on the transformed images."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import ExampleAnomalies, Examples, ExampleStatistics, Model

from components.data_check.component import STATISTICS_FILE
from components.data_check.statistics import binned_only, load
from components.io import model_folder, storage
from components.served_model.component import baseline_in
from components.step import Step, encoded
from components.training.run import train_candidate
from components.transform.component import dataset_in
from components.verdict import Verdict
from trainer.common import progress
from trainer.settings import TrainSettings


def execute(
    examples: InputArtifact[Examples],
    model: OutputArtifact[Model],
    train: Parameter[str],
    runs_folder: Parameter[str] = None,
    statistics: InputArtifact[ExampleStatistics] = None,
    anomalies: InputArtifact[ExampleAnomalies] = None,
    base_model: InputArtifact[Model] = None,
) -> None:
    """Runs Trainer: trains and exports the candidate, unless the data check failed."""
    if anomalies and not Verdict.load(anomalies.uri).blessed:
        progress.finish("Train", "not started, because the data check failed")
        return
    candidate = model_folder.in_artifact(model.uri)
    settings = TrainSettings.model_validate_json(train)
    runs = runs_folder or storage.join(model.uri, "training")
    train_candidate(dataset_in(examples), settings, baseline_in(base_model), runs, candidate)
    if statistics:
        counts = binned_only(load(storage.join(statistics.uri, STATISTICS_FILE)))
        storage.write(
            storage.join(candidate, model_folder.DATA_STATISTICS), counts.SerializeToString()
        )


class Trainer(Step, runs=execute):
    """Trains a WGAN-GP on ImageTransform's examples, and exports its generator.

    Example:
        trainer = Trainer(examples=examples, train=TrainSettings(steps=1500))
        model = trainer.outputs["model"]

    Checkpoints go to `runs_folder`, since an artifact is lost when its step is pre-empted.
    """

    def __init__(
        self,
        *,
        examples: Channel,
        base_model: Channel | None = None,
        statistics: Channel | None = None,
        anomalies: Channel | None = None,
        train: TrainSettings | str = TrainSettings(),
        runs_folder: str | None = None,
    ) -> None:
        super().__init__(
            train=encoded(TrainSettings, train),
            runs_folder=runs_folder,
            examples=examples,
            base_model=base_model,
            statistics=statistics,
            anomalies=anomalies,
        )
