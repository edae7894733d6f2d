"""ServingCheck: sends real requests to the export, and writes a standard TFX infra blessing."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing

from components import model_folder, storage
from components.served_model import snapshot
from components.serving_check.check import check_export
from components.settings import GateSettings
from components.verdict import INFRA_BLESSED, INFRA_NOT_BLESSED
from trainer import progress


@component
def ServingCheck(
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    served: InputArtifact[Model],
    infra_blessing: OutputArtifact[InfraBlessing],
    gate: Parameter[str],
) -> None:
    candidate, settings = (
        model_folder.in_artifact(model.uri),
        GateSettings.model_validate_json(gate),
    )
    verdict = check_export(candidate, blessing.uri, snapshot.load(served.uri), settings)
    verdict.save(infra_blessing.uri)
    marker = INFRA_BLESSED if verdict.blessed else INFRA_NOT_BLESSED
    storage.write(storage.join(infra_blessing.uri, marker), b"")
    infra_blessing.set_int_custom_property("blessed", int(verdict.blessed))
    progress.finish("Serving check", verdict.checks[0].status.replace("_", " "))
