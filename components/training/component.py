"""Trainer: WGAN-GP on the transformed images."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import ExampleAnomalies, Examples, ExampleStatistics, Model

from components import model_folder, storage
from components.data_check.component import STATISTICS_FILE
from components.served_model import snapshot
from components.training.run import train_candidate
from components.transform.dataset import Dataset
from components.verdict import Verdict
from trainer import progress
from trainer.settings import TrainSettings


@component
def Trainer(
    examples: InputArtifact[Examples],
    statistics: InputArtifact[ExampleStatistics],
    anomalies: InputArtifact[ExampleAnomalies],
    served: InputArtifact[Model],
    model: OutputArtifact[Model],
    train: Parameter[str],
    runs_folder: Parameter[str],
) -> None:
    """Checkpoints go to `runs_folder`: an artifact is lost when its step is pre-empted."""
    if not Verdict.load(anomalies.uri).blessed:
        progress.finish("Train", "not started, because the data check failed")
        return
    candidate = model_folder.in_artifact(model.uri)
    settings = TrainSettings.model_validate_json(train)
    dataset = Dataset.load(examples.uri)
    train_candidate(dataset, settings, snapshot.load(served.uri), runs_folder, candidate)
    storage.copy(
        storage.join(statistics.uri, STATISTICS_FILE),
        storage.join(candidate, model_folder.DATA_STATISTICS),
    )
