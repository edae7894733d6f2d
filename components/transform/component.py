"""ImageTransform: decoded images to training and held-out shards of one shape."""

import json

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import Examples

from components.settings import BeamSettings, DataSettings
from components.transform.split import HELD_OUT, TRAIN, require_enough
from components.transform.transform import transform


@component
def ImageTransform(
    decoded: InputArtifact[Examples],
    examples: OutputArtifact[Examples],
    data: Parameter[str],
    beam: Parameter[str],
) -> None:
    settings = DataSettings.model_validate_json(data)
    dataset = transform(decoded.uri, settings, BeamSettings.model_validate_json(beam), examples.uri)
    require_enough(settings, len(dataset.used(TRAIN)), len(dataset.used(HELD_OUT)))
    examples.split_names = json.dumps([TRAIN, HELD_OUT])
    examples.set_string_custom_property("fingerprint", dataset.fingerprint)
