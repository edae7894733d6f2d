"""GatedPusher: hands a blessed model to serving."""

import json
from typing import Any

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing, PushedModel

from components import model_folder
from components.pusher.push import Candidate, push
from components.registry.folder import ServingFolder
from components.settings import ServingSettings
from components.step import Step
from trainer import progress


def execute(
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    pushed: OutputArtifact[PushedModel],
    serving_folder: Parameter[str],
    keep: Parameter[int],
    provenance: Parameter[str],
    infra_blessing: InputArtifact[InfraBlessing] = None,
    approval: Parameter[bool] = False,
) -> None:
    serving, folder = ServingFolder(serving_folder), model_folder.in_artifact(model.uri)
    training = model_folder.read(folder, model_folder.TRAINING)
    known = ("data_fingerprint", "started_from", "total_steps")
    facts = json.loads(provenance) | {name: training.get(name) for name in known}
    tried = infra_blessing and infra_blessing.uri
    outcome = push(Candidate(folder, blessing.uri, tried, facts), serving, keep, approval)
    # The first three are the properties that TFX's own Pusher sets.
    pushed.set_int_custom_property("pushed", int(outcome.version is not None))
    if outcome.version is not None:
        pushed.set_string_custom_property("pushed_version", str(outcome.version))
        destination = serving.version_path(outcome.version)
        pushed.set_string_custom_property("pushed_destination", destination)
        progress.finish("Push", f"version {outcome.version}")
    else:
        pushed.set_string_custom_property("why_not", str(outcome.why_not))
        pushed.set_string_custom_property("staged", outcome.staged or "")
        done = f"staged as {outcome.staged}" if outcome.staged else None
        progress.finish("Push", done or f"nothing pushed, because {outcome.why_not}")


class GatedPusher(Step, runs=execute):
    """`provenance` is whatever else the version's manifest should hold.

    With `approval`, a blessed model is staged, and served only by `wgan promote`.
    """

    USUAL_INPUTS = {"model_blessing": "blessing"}
    USUAL_OUTPUTS = {"pushed_model": "pushed"}

    def __init__(
        self,
        *,
        serving_folder: str,
        keep: int = ServingSettings().keep,
        approval: bool = False,
        provenance: dict[str, Any] | str = "{}",
        **inputs: Channel,
    ) -> None:
        if isinstance(keep, int):
            ServingSettings(keep=keep)  # refuses 0
        facts = json.dumps(provenance) if isinstance(provenance, dict) else provenance
        super().__init__(
            serving_folder=serving_folder, keep=keep, approval=approval, provenance=facts, **inputs
        )
