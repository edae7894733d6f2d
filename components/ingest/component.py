"""ImageIngest: a source of images to decoded records."""

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from components.ingest.ingest import ingest
from components.settings import BeamSettings, DataSettings
from components.transform.fit import working_side


@component
def ImageIngest(
    decoded: OutputArtifact[Examples],
    data: Parameter[str],
    beam: Parameter[str],
    fingerprint: Parameter[str],
) -> None:
    """`fingerprint` is part of TFX's cache key: while it stays, this step does not run."""
    settings = DataSettings.model_validate_json(data)
    workers = BeamSettings.model_validate_json(beam)
    ingest(settings, working_side(settings), workers, decoded.uri, key=fingerprint)
    decoded.set_string_custom_property("input_fingerprint", fingerprint)
