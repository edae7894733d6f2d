"""ServingCheck: sends real requests to the export, and writes a standard TFX infra blessing."""

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import InfraBlessing, Model, ModelBlessing

from components.io import model_folder
from components.served_model.component import baseline_in
from components.serving_check.check import check_export
from components.settings import SERVING_LIMITS, GateSettings
from components.step import Step, encoded
from components.verdict import INFRA_BLESSED, INFRA_NOT_BLESSED
from trainer.common import progress


def execute(
    model: InputArtifact[Model],
    model_blessing: InputArtifact[ModelBlessing],
    blessing: OutputArtifact[InfraBlessing],
    gate: Parameter[str],
    served: InputArtifact[Model] = None,
) -> None:
    """Runs ServingCheck: tries the export, and writes its verdict and infra blessing."""
    candidate = model_folder.in_artifact(model.uri)
    settings = GateSettings.model_validate_json(gate)
    verdict = check_export(candidate, model_blessing.uri, baseline_in(served), settings)
    verdict.save(blessing.uri)
    verdict.mark(blessing.uri, INFRA_BLESSED, INFRA_NOT_BLESSED)
    blessing.set_int_custom_property("blessed", int(verdict.blessed))
    progress.finish("Serving check", verdict.checks[0].status.replace("_", " "))


class ServingCheck(Step, runs=execute):
    """Checks that the exported model serves the images that were scored, and breaks no client.

    Example:
        check = ServingCheck(model=model, model_blessing=gate.outputs["blessing"])
        infra_blessing = check.outputs["blessing"]
    """

    def __init__(
        self,
        *,
        model: Channel,
        model_blessing: Channel,
        served: Channel | None = None,
        gate: GateSettings | str = GateSettings(),
    ) -> None:
        gate = encoded(GateSettings, gate, include={"skip", *SERVING_LIMITS})
        super().__init__(gate=gate, model=model, model_blessing=model_blessing, served=served)
