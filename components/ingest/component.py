"""ImageIngest: a source of images to decoded records."""

from tfx.dsl.component.experimental.annotations import OutputArtifact, Parameter
from tfx.types.standard_artifacts import Examples

from components.ingest.ingest import ingest_data
from components.io import damage
from components.settings import BeamSettings, DataSettings
from components.step import THIS_RUN, Step, encoded, parsed


def _unused(data: object) -> set[str]:
    """Only ImageTransform reads these, so a change to them decodes nothing again."""
    unused = {"color", "fit", "labels", "holdout"}
    if isinstance(settings := parsed(DataSettings, data), DataSettings):
        unused -= {"fit"} if settings.is_tiled else set()
        unused -= {"holdout"} if settings.test_path else set()
    return unused


def execute(
    examples: OutputArtifact[Examples],
    data: Parameter[str],
    beam: Parameter[str],
    fingerprint: Parameter[str],
    cache_folder: Parameter[str] = "",
) -> None:
    """Runs ImageIngest: decodes the source's images into `examples`."""
    settings = DataSettings.model_validate_json(data)
    workers = BeamSettings.model_validate_json(beam)
    ingest_data(settings, workers, examples.uri, fingerprint, cache_folder)
    damage.seal(examples.uri)
    examples.set_string_custom_property("input_fingerprint", fingerprint)


class ImageIngest(Step, runs=execute):
    """Reads and decodes a folder, archive or other source of images.

    Example:
        ingest = ImageIngest(data=DataSettings(path="/data/photos"))
        decoded = ingest.outputs["examples"]

    While `fingerprint` stays the same, TFX may skip this step. Without one, it always runs.
    """

    def __init__(
        self,
        *,
        data: DataSettings | str,
        beam: BeamSettings | str = BeamSettings(),
        fingerprint: str = THIS_RUN,
        cache_folder: str = "",
    ) -> None:
        data = encoded(DataSettings, data, exclude=_unused(data))
        super().__init__(
            data=data,
            beam=encoded(BeamSettings, beam),
            fingerprint=fingerprint,
            cache_folder=cache_folder,
        )
