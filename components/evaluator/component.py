"""GanEvaluator: scores the candidate and the served model, and writes a standard TFX blessing."""

import dataclasses

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.types import Channel
from tfx.types.standard_artifacts import (
    ExampleAnomalies,
    Examples,
    Model,
    ModelBlessing,
    ModelEvaluation,
)

from components.evaluator import golden_samples, scoring, unseen
from components.evaluator.extractors import catalog
from components.evaluator.gate import Case, judge
from components.evaluator.scoring import EvalContext
from components.io import model_folder, storage
from components.served_model.component import baseline_in
from components.settings import CHECK_NAMES, DATA_LIMITS, SERVING_LIMITS, BeamSettings, GateSettings
from components.step import Step, encoded
from components.transform.component import dataset_in
from components.verdict import BLESSED, NOT_BLESSED, Check, Verdict
from trainer.common import progress
from trainer.common.hashes import digest


def execute(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    gate: Parameter[str],
    beam: Parameter[str],
    cache_folder: Parameter[str] = None,
    anomalies: InputArtifact[ExampleAnomalies] = None,
    baseline_model: InputArtifact[Model] = None,
) -> None:
    settings = GateSettings.model_validate_json(gate)
    choice = catalog.settle(settings)
    candidate, baseline = model_folder.in_artifact(model.uri), baseline_in(baseline_model)
    data_check = None
    if anomalies:
        (data_check,) = Verdict.load(anomalies.uri).checks
    elif storage.is_file(storage.join(candidate, model_folder.TRAINING)):  # our Trainer's model
        data_check = Check.not_run("data", "This pipeline has no DataCheck.")
    if data_check and data_check.status == "failed":
        others = [
            Check.not_run(name, "Nothing was trained.") for name in CHECK_NAMES if name != "data"
        ]
        verdict = Verdict([data_check, *others], scoring.metrics(None, choice))
    else:
        rival = baseline.folder if baseline and "baseline" not in settings.skip else None
        real = unseen.reference(dataset_in(examples), candidate, rival)
        case = Case(candidate, real, baseline, data_check).read(settings)
        workers = BeamSettings.model_validate_json(beam)
        context = EvalContext(choice, workers, evaluation.uri, cache_folder)
        verdict = judge(case, settings, context)
        golden_samples.save(case.reference, candidate, blessing.uri)

    dataclasses.replace(
        verdict,
        model_digest=digest(model_folder.file_hashes(candidate)),
        baseline_version=baseline.version if baseline else None,
        knows_served=bool(baseline_model and baseline_model.has_custom_property("served_version")),
    ).save(blessing.uri)
    verdict.mark(blessing.uri, BLESSED, NOT_BLESSED)
    # The properties that TFX's own Evaluator sets.
    blessing.set_int_custom_property("blessed", int(verdict.blessed))
    blessing.set_string_custom_property("current_model", model.uri)
    blessing.set_int_custom_property("current_model_id", model.id)
    progress.finish("Gate", "blessed" if verdict.blessed else "blocked")


class GanEvaluator(Step, runs=execute):
    """Real images' features are kept in `cache_folder` from one run to the next."""

    def __init__(
        self,
        *,
        examples: Channel,
        model: Channel,
        baseline_model: Channel | None = None,
        anomalies: Channel | None = None,
        gate: GateSettings | str = GateSettings(),
        beam: BeamSettings | str = BeamSettings(),
        cache_folder: str | None = None,
    ) -> None:
        gate = encoded(GateSettings, gate, exclude=DATA_LIMITS | SERVING_LIMITS)
        beam = encoded(BeamSettings, beam)
        super().__init__(
            gate=gate,
            beam=beam,
            cache_folder=cache_folder,
            examples=examples,
            model=model,
            baseline_model=baseline_model,
            anomalies=anomalies,
        )
