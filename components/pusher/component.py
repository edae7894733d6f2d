"""GatedPusher: hands a blessed model to serving."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Model, ModelBlessing, PushedModel

from components import model_folder
from components.pusher.push import push
from components.serving_folder import ServingFolder
from trainer import progress


@component
def GatedPusher(
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    pushed: OutputArtifact[PushedModel],
    serving_folder: Parameter[str],
    keep: Parameter[int],
) -> None:
    serving = ServingFolder(serving_folder)
    outcome = push(model_folder.in_artifact(model.uri), blessing.uri, serving, keep)
    # The properties that TFX's own Pusher sets.
    pushed.set_int_custom_property("pushed", int(outcome.version is not None))
    if outcome.version is not None:
        pushed.set_string_custom_property("pushed_version", str(outcome.version))
        pushed.set_string_custom_property(
            "pushed_destination", serving.version_path(outcome.version)
        )
    progress.finish("Push", outcome.message)
