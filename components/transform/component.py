"""ImageTransform: decoded images to training and held-out shards of one shape."""

import json

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import Examples

from components.ingest.ingest import ingest_data
from components.io import damage, deletion, storage
from components.settings import BeamSettings, DataSettings
from components.step import Step, encoded
from components.transform.dataset import Dataset
from components.transform.split import HELD_OUT, TRAIN, require_enough_rows
from components.transform.transform import transform
from trainer.common.errors import InputError


def execute(
    examples: InputArtifact[Examples],
    transformed_examples: OutputArtifact[Examples],
    data: Parameter[str],
    beam: Parameter[str],
) -> None:
    """Runs ImageTransform: writes training and held-out shards, and refuses too little data."""
    settings, workers = (
        DataSettings.model_validate_json(data),
        BeamSettings.model_validate_json(beam),
    )
    if examples.split_names:  # an ExampleGen's, whose images are still encoded
        with deletion.scratch(storage.join(transformed_examples.uri, "decoded")) as source:
            records = settings.model_copy(update={"path": examples.uri})
            ingest_data(records, workers, source)
            dataset = transform(source, settings, workers, transformed_examples.uri)
    else:
        dataset = transform(examples.uri, settings, workers, transformed_examples.uri)
    require_enough_rows(settings, dataset.used(TRAIN), dataset.used(HELD_OUT))
    damage.seal(transformed_examples.uri)
    transformed_examples.split_names = json.dumps([TRAIN, HELD_OUT])
    transformed_examples.set_string_custom_property("fingerprint", dataset.fingerprint)


def dataset_in(examples: Examples) -> Dataset:
    """Loads the data set in ImageTransform's output, and raises for any other Examples."""
    if not examples.has_custom_property("fingerprint"):
        raise InputError(f"{examples.uri} is not ImageTransform's output. Put that step between.")
    return Dataset.load(examples.uri)


class ImageTransform(Step, runs=execute):
    """Brings images to one shape, and splits them into training and held-out shards.

    Example:
        transform = ImageTransform(examples=ingest.outputs["examples"], data=data)
        examples = transform.outputs["transformed_examples"]

    It takes the `examples` of ImageIngest, or of one of TFX's ExampleGens.
    """

    def __init__(
        self,
        *,
        examples: Channel,
        data: DataSettings | str,
        beam: BeamSettings | str = BeamSettings(),
    ) -> None:
        data, beam = encoded(DataSettings, data), encoded(BeamSettings, beam)
        super().__init__(data=data, beam=beam, examples=examples)
