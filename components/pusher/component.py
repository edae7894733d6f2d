"""GatedPusher: hands a blessed model to serving."""

import json
from dataclasses import dataclass
from typing import Any

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types import standard_artifacts as artifacts
from tfx.types.standard_artifacts import Examples, InfraBlessing, Model, ModelBlessing, PushedModel

from components.data_check import component as data_check
from components.evaluator import component as evaluator
from components.io import model_folder, storage
from components.pusher.push import Candidate, Outdated, Push, push
from components.registry.folder import ServingFolder
from components.served_model import component as served_model
from components.serving_check import component as serving_check
from components.settings import BeamSettings, GateSettings, ServingSettings
from components.step import Step, encoded
from trainer.common import progress

_MOST_REJUDGINGS = 3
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
    """Runs the steps that read the served model again, when it has changed under a run.

    They run inside the pusher, since no orchestrator can go back in a graph.
    """

    examples: artifacts.Examples
    model: artifacts.Model
    serving_folder: str
    gate: str  # these two as JSON
    beam: str
    cache_folder: str | None

    def into(self, folder: str) -> None:
        """Runs those steps, and writes each output to the folder of its name below `folder`."""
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


def execute(
    model: InputArtifact[Model],
    model_blessing: InputArtifact[ModelBlessing],
    pushed_model: OutputArtifact[PushedModel],
    serving_folder: Parameter[str],
    provenance: Parameter[str],
    gate: Parameter[str],
    beam: Parameter[str],
    infra_blessing: InputArtifact[InfraBlessing] = None,
    examples: InputArtifact[Examples] = None,
    keep: Parameter[int] = None,
    approval: Parameter[bool] = None,
    cache_folder: Parameter[str] = None,
) -> None:
    """Runs GatedPusher: pushes or stages a blessed model, and records what happened."""
    serving, folder = ServingFolder(serving_folder), model_folder.in_artifact(model.uri)
    training = model_folder.read(folder, model_folder.TRAINING)
    known = ("data_fingerprint", "started_from", "total_steps")
    facts = json.loads(provenance) | {name: training.get(name) for name in known}
    candidate = Candidate(folder, model_blessing.uri, infra_blessing and infra_blessing.uri, facts)
    outcome = Push(None, "the served model kept changing while this one was judged")
    for attempt in range(1, _MOST_REJUDGINGS + 2):
        try:
            outcome = push(candidate, serving, keep, approval)
            break
        except Outdated:
            if not examples:
                raise
        if attempt <= _MOST_REJUDGINGS:
            progress.tell("The served model has changed, so the candidate is judged again.")
            again = storage.join(pushed_model.uri, f"rejudged-{attempt}")
            Rejudge(examples, model, serving_folder, gate, beam, cache_folder).into(again)
            candidate = Candidate(folder, f"{again}/blessing", f"{again}/infra_blessing", facts)
            pushed_model.set_string_custom_property("rejudged", f"rejudged-{attempt}")
    # The first three are the properties that TFX's own Pusher sets.
    pushed_model.set_int_custom_property("pushed", int(outcome.version is not None))
    if outcome.version is not None:
        pushed_model.set_string_custom_property("pushed_version", str(outcome.version))
        destination = serving.version_path(outcome.version)
        pushed_model.set_string_custom_property("pushed_destination", destination)
        progress.finish("Push", f"version {outcome.version}")
    else:
        pushed_model.set_string_custom_property("why_not", str(outcome.why_not))
        pushed_model.set_string_custom_property("staged", outcome.staged or "")
        done = f"staged as {outcome.staged}" if outcome.staged else None
        progress.finish("Push", done or f"nothing pushed, because {outcome.why_not}")


class GatedPusher(Step, runs=execute):
    """Pushes a blessed model to the serving folder as its next version, or stages it for approval.

    Example:
        blessing = gate.outputs["blessing"]
        pusher = GatedPusher(model=model, model_blessing=blessing, serving_folder="/srv/photos")

    `provenance` is whatever else the version's manifest should hold. `keep` and `approval` change
    the serving folder's policy. Given `examples`, it judges the model again, under `gate`, if
    another has been served since the evaluator looked.
    """

    def __init__(
        self,
        *,
        model: Channel,
        model_blessing: Channel,
        infra_blessing: Channel | None = None,
        examples: Channel | None = None,
        serving_folder: str,
        keep: int | None = None,
        approval: bool | None = None,
        provenance: dict[str, Any] | str = "{}",
        gate: GateSettings | str = GateSettings(),
        beam: BeamSettings | str = BeamSettings(),
        cache_folder: str | None = None,
    ) -> None:
        if isinstance(keep, int):
            ServingSettings(keep=keep)  # refuses 0
        super().__init__(
            serving_folder=serving_folder,
            keep=keep,
            approval=approval,
            provenance=json.dumps(provenance) if isinstance(provenance, dict) else provenance,
            gate=encoded(GateSettings, gate),
            beam=encoded(BeamSettings, beam),
            cache_folder=cache_folder,
            model=model,
            model_blessing=model_blessing,
            infra_blessing=infra_blessing,
            examples=examples,
        )
