"""GanEvaluator: scores the candidate and the served model, and writes a standard TFX blessing."""

import dataclasses

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.standard_artifacts import (
    ExampleAnomalies,
    Examples,
    Model,
    ModelBlessing,
    ModelEvaluation,
)

from components import model_folder, storage
from components.evaluator import scoring, specimens
from components.evaluator.extractors import catalog
from components.evaluator.gate import Case, judge
from components.evaluator.scoring import Reference, Workbench
from components.served_model import snapshot
from components.settings import CHECK_NAMES, BeamSettings, GateSettings
from components.transform.dataset import Dataset
from components.verdict import BLESSED, NOT_BLESSED, Check, Verdict
from trainer import progress
from trainer.settings import digest


@component
def GanEvaluator(
    examples: InputArtifact[Examples],
    anomalies: InputArtifact[ExampleAnomalies],
    model: InputArtifact[Model],
    served: InputArtifact[Model],
    evaluation: OutputArtifact[ModelEvaluation],
    blessing: OutputArtifact[ModelBlessing],
    gate: Parameter[str],
    beam: Parameter[str],
    cache_folder: Parameter[str],
) -> None:
    settings = GateSettings.model_validate_json(gate)
    choice = catalog.settle(settings)
    candidate, baseline = model_folder.in_artifact(model.uri), snapshot.load(served.uri)
    (data_check,) = Verdict.load(anomalies.uri).checks
    if data_check.status == "failed":
        others = [
            Check.not_run(name, "Nothing was trained.") for name in CHECK_NAMES if name != "data"
        ]
        verdict = Verdict([data_check, *others], scoring.metrics(None, choice))
    else:
        case = Case(candidate, Reference.of(Dataset.load(examples.uri)), baseline, data_check)
        bench = Workbench(
            choice, BeamSettings.model_validate_json(beam), evaluation.uri, cache_folder
        )
        verdict = judge(case, settings, bench)
        specimens.save(case.reference, candidate, blessing.uri)

    dataclasses.replace(
        verdict,
        model_digest=digest(model_folder.file_hashes(candidate)),
        baseline_version=baseline.version if baseline else None,
    ).save(blessing.uri)
    storage.write(storage.join(blessing.uri, BLESSED if verdict.blessed else NOT_BLESSED), b"")
    # The properties that TFX's own Evaluator sets.
    blessing.set_int_custom_property("blessed", int(verdict.blessed))
    blessing.set_string_custom_property("current_model", model.uri)
    blessing.set_int_custom_property("current_model_id", model.id)
    progress.finish("Gate", "blessed" if verdict.blessed else "blocked")
