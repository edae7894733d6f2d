"""The whole config, composed of each package's own settings."""

from typing import Annotated

from pydantic import Field, field_validator

from components.io import credentials
from components.settings import BeamSettings, DataSettings, GateSettings, ServingSettings
from pipeline.config.kubeflow import KubeflowSettings, Url
from trainer.settings import Section, TrainSettings

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


class Config(Section):
    """Holds every setting of a run, by section."""

    # Not taken from data.path: data that moves must still meet the model served from it.
    name: Annotated[str, Field(pattern=NAME_PATTERN, coerce_numbers_to_str=True)] = "generator"
    data: DataSettings
    train: TrainSettings = TrainSettings()
    gate: GateSettings = GateSettings()
    serving: ServingSettings = ServingSettings()
    beam: BeamSettings = BeamSettings()
    kubeflow: KubeflowSettings = KubeflowSettings()
    webhook: Url | None = Field(None, repr=False)

    @field_validator("train")
    @classmethod
    def _no_credential(cls, train: TrainSettings) -> TrainSettings:
        if credentials.in_url(train.warm_start_path or ""):
            raise ValueError(f"train.warm_start holds a credential. {credentials.ADVICE}")
        return train

    @property
    def kubeflow_name(self) -> str:
        """Returns the name of the model's pipeline, runs and schedule on Kubeflow."""
        return f"wgan-{self.name}"
