"""GatedPusher: hands a blessed model to serving."""

import json
from typing import Any

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import Examples, InfraBlessing, Model, ModelBlessing, PushedModel

from components.io import model_folder, storage
from components.pusher.push import Candidate, Outdated, Push, push
from components.pusher.rejudge import Rejudge
from components.registry.folder import ServingFolder
from components.settings import BeamSettings, GateSettings, ServingSettings
from components.step import Step, encoded
from trainer.common import progress

_MOST_REJUDGINGS = 3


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
    """`provenance` is whatever else the version's manifest should hold.

    `keep` and `approval` change the serving folder's policy. Given `examples`, it judges the model
    again, under `gate`, if another has been served since the evaluator looked.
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
