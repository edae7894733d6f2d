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

from components.evaluator import golden_samples, reference, scoring
from components.evaluator.case import Case
from components.evaluator.features import Workers
from components.evaluator.gate import judge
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
    """Runs GanEvaluator: judges the candidate, and writes its verdict and blessing."""
    settings = GateSettings.model_validate_json(gate)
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
        verdict = Verdict([data_check, *others], scoring.UNSCORED)
    else:
        dataset = dataset_in(examples)
        own = reference.learned_by(candidate, dataset, "candidate")
        other = reference.learned_by(
            baseline.folder if baseline else None, dataset, "model to compare with"
        )
        workers = Workers(BeamSettings.model_validate_json(beam), evaluation.uri, cache_folder)
        real = reference.from_split(dataset, own, other)
        case = Case(candidate, real, settings, workers, baseline, data_check)
        verdict = judge(case)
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
    """Runs the gate's checks on a trained model, and blesses or blocks it.

    Example:
        gate = GanEvaluator(examples=examples, model=trainer.outputs["model"])
        blessing = gate.outputs["blessing"]

    Real images' features are kept in `cache_folder` from one run to the next.
    """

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
