"""Runs the steps that read the served model again, when it has changed under a run.

They run inside the pusher, since no orchestrator can go back in a graph.
"""

from dataclasses import dataclass
from typing import Any

from tfx.types import standard_artifacts as artifacts

from components.data_check import component as data_check
from components.evaluator import component as evaluator
from components.io import storage
from components.served_model import component as served_model
from components.serving_check import component as serving_check

_OUTPUTS = {
    "served": artifacts.Model,
    "statistics": artifacts.ExampleStatistics,
    "anomalies": artifacts.ExampleAnomalies,
    "evaluation": artifacts.ModelEvaluation,
    "blessing": artifacts.ModelBlessing,
    "infra_blessing": artifacts.InfraBlessing,
}


@dataclass(frozen=True)
class Rejudge:
    examples: artifacts.Examples
    model: artifacts.Model
    serving_folder: str
    gate: str  # these two as JSON
    beam: str
    cache_folder: str | None

    def into(self, folder: str) -> None:
        """Each output goes to the folder of its name, below `folder`."""
        made: dict[str, Any] = {name: kind() for name, kind in _OUTPUTS.items()}
        for name, artifact in made.items():
            artifact.uri = storage.join(folder, name)
        served, statistics, anomalies, evaluation, blessing, infra_blessing = made.values()
        examples, model, gate, beam = self.examples, self.model, self.gate, self.beam
        served_model.execute(served, self.serving_folder, run_id="")
        data_check.execute(examples, statistics, anomalies, gate, beam, served)
        evaluator.execute(
            examples, model, evaluation, blessing, gate, beam, self.cache_folder, anomalies, served
        )
        serving_check.execute(model, blessing, infra_blessing, gate, served)
