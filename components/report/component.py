"""Report: the run's JSON record, a page for people, and a grid of samples."""

import contextlib
import json

from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types import standard_artifacts as artifacts
from tfx.types.artifact import Artifact

from components.evaluator import image_sets
from components.evaluator.reference import Reference
from components.generator import Reading
from components.io import model_folder, storage
from components.io.privacy import PAGE
from components.io.text import now
from components.registry import history
from components.registry.change import changing
from components.registry.folder import ServingFolder
from components.registry.history import RECORD
from components.report import notices, page
from components.results import DataSummary, RunRecord, Training
from components.served_model import snapshot
from components.transform import seen
from components.transform.dataset import Dataset
from components.verdict import Verdict
from trainer.common import pictures, progress
from trainer.common.errors import InputError

_GRID_IMAGES = 64
_EARLIER_RUNS = 60
_UNTRAINED = {"steps": 0, "resumed_from_step": 0, "interventions": []}


class RunReport(Artifact):
    """The TFX artifact that holds a run's report, record and sample grid."""

    TYPE_NAME = "RunReport"


@component
def Report(
    examples: InputArtifact[artifacts.Examples],
    anomalies: InputArtifact[artifacts.ExampleAnomalies],
    served: InputArtifact[artifacts.Model],
    model: InputArtifact[artifacts.Model],
    model_blessing: InputArtifact[artifacts.ModelBlessing],
    infra_blessing: InputArtifact[artifacts.InfraBlessing],
    pushed: InputArtifact[artifacts.PushedModel],
    report: OutputArtifact[RunReport],
    serving_folder: Parameter[str],
    provenance: Parameter[str],
) -> None:
    """Writes the run's HTML report, JSON record and sample grid, and files the run in the history.

    Example:
        report = Report(examples=examples, model=model, pushed=pushed, **other_inputs)
        folder = report.outputs["report"]
    """
    dataset, candidate = Dataset.load(examples.uri), model_folder.in_artifact(model.uri)
    dataset = seen.followed(dataset, seen.recorded(candidate))
    inputs = {"served": served, "anomalies": anomalies, "blessing": model_blessing}
    uris = {name: one.uri for name, one in (inputs | {"infra_blessing": infra_blessing}).items()}
    if again := pushed.get_string_custom_property("rejudged"):
        uris = {name: storage.join(pushed.uri, again, name) for name in uris}
    verdict = Verdict.load(uris["blessing"]).joined(Verdict.load(uris["infra_blessing"]))
    training = model_folder.read(candidate, model_folder.TRAINING) or dict(_UNTRAINED)
    training.pop("format", None)
    version = pushed.get_string_custom_property("pushed_version")
    data = DataSummary(**dataset.summary() | Verdict.load(uris["anomalies"]).metrics)
    origin = json.loads(provenance)
    record = RunRecord(
        **verdict.summary(),
        warnings=notices.sentences(data.warnings, verdict.checks, verdict.classes),
        pushed_version=int(version) if version else None,
        staged=pushed.get_string_custom_property("staged") or None,
        why_not_pushed=pushed.get_string_custom_property("why_not") or None,
        baseline_version=verdict.baseline_version,
        model=pushed.get_string_custom_property("pushed_destination") or None,
        candidate=candidate if model_folder.is_whole(candidate) else None,
        report=storage.join(report.uri, PAGE),
        sample_grid=_write_samples(candidate, storage.join(report.uri, "samples.png")),
        training=Training(**training),
        data=data,
        ended_at=now(),
        **origin,
    )
    serving = ServingFolder(serving_folder)
    earlier = [r for r in history.recent(serving, _EARLIER_RUNS) if r.run_id != record.run_id]
    warnings = [*record.warnings, *notices.on_longer_training(record, earlier)]
    record = record.model_copy(update={"warnings": warnings})
    models = Reference.from_dataset(dataset), candidate, snapshot.load(uris["served"])
    storage.write(record.report, page.render(record, data, origin, *models, earlier))
    if record.staged or record.pushed_version:
        with changing(serving) as change:
            change.attach_report(record.staged or record.run_id, record.report, record.warnings)
    history.write(storage.join(report.uri, RECORD), record)
    history.save(serving, record)
    progress.finish("Report", record.report)


def _write_samples(model: str, path: str) -> str | None:
    with contextlib.suppress(InputError):  # the checks say why there are none
        images = image_sets.open_generator(model, Reading()).images(range(_GRID_IMAGES))
        storage.write(path, pictures.png(pictures.grid(images)))
        return path
    return None
