"""ServingCheck: sends real requests to the export, and writes a standard TFX infra blessing."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing

from components import model_folder
from components.served_model.component import baseline_in
from components.serving_check.check import check_export
from components.settings import SERVING_LIMITS, GateSettings
from components.step import Step, encoded
from components.verdict import INFRA_BLESSED, INFRA_NOT_BLESSED
from trainer import progress


def execute(
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    infra_blessing: OutputArtifact[InfraBlessing],
    gate: Parameter[str],
    served: InputArtifact[Model] = None,
) -> None:
    candidate = model_folder.in_artifact(model.uri)
    settings = GateSettings.model_validate_json(gate)
    verdict = check_export(candidate, blessing.uri, baseline_in(served), settings)
    verdict.save(infra_blessing.uri)
    verdict.mark(infra_blessing.uri, INFRA_BLESSED, INFRA_NOT_BLESSED)
    infra_blessing.set_int_custom_property("blessed", int(verdict.blessed))
    progress.finish("Serving check", verdict.checks[0].status.replace("_", " "))


class ServingCheck(Step, runs=execute):
    USUAL_INPUTS = {"model_blessing": "blessing"}
    USUAL_OUTPUTS = {"blessing": "infra_blessing"}

    def __init__(self, *, gate: GateSettings | str = GateSettings(), **inputs: Channel) -> None:
        gate = encoded(GateSettings, gate, include={"skip", *SERVING_LIMITS})
        super().__init__(gate=gate, **inputs)
