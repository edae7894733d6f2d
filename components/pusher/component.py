"""GatedPusher: hands a blessed model to serving."""

import json

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing, PushedModel

from components import model_folder
from components.pusher.push import Candidate, push
from components.registry.folder import ServingFolder
from trainer import progress


@component
def GatedPusher(
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    infra_blessing: InputArtifact[InfraBlessing],
    pushed: OutputArtifact[PushedModel],
    serving_folder: Parameter[str],
    keep: Parameter[int],
    provenance: Parameter[str],
) -> None:
    serving, folder = ServingFolder(serving_folder), model_folder.in_artifact(model.uri)
    data = model_folder.read(folder, model_folder.TRAINING).get("data_fingerprint")
    facts = json.loads(provenance) | {"data_fingerprint": data}
    outcome = push(Candidate(folder, blessing.uri, infra_blessing.uri, facts), serving, keep)
    # The first three are the properties that TFX's own Pusher sets.
    pushed.set_int_custom_property("pushed", int(outcome.version is not None))
    if outcome.version is not None:
        pushed.set_string_custom_property("pushed_version", str(outcome.version))
        destination = serving.version_path(outcome.version)
        pushed.set_string_custom_property("pushed_destination", destination)
        progress.finish("Push", f"version {outcome.version}")
    else:
        pushed.set_string_custom_property("why_not", str(outcome.why_not))
        progress.finish("Push", f"nothing pushed, because {outcome.why_not}")
