"""Report: the run's JSON record, a page for people, and a grid of samples."""

import contextlib
import json
from typing import Any

import numpy as np
from tfx.dsl.component.experimental.annotations import InputArtifact, OutputArtifact, Parameter
from tfx.dsl.component.experimental.decorators import component
from tfx.types.artifact import Artifact
from tfx.types.standard_artifacts import Examples, Model, ModelBlessing, PushedModel

from components import model_folder, storage
from components.evaluator import image_sets
from components.generator import Generator
from components.serving_folder import ServingFolder
from components.transform.dataset import Dataset
from components.verdict import Verdict
from pipeline.report import page, run_record
from trainer import pictures, progress
from trainer.errors import InputError

_GRID_IMAGES = 64
_UNTRAINED = {"steps": 0, "resumed_from_step": 0, "interventions": []}


class RunReport(Artifact):
    TYPE_NAME = "RunReport"


@component
def Report(
    examples: InputArtifact[Examples],
    model: InputArtifact[Model],
    blessing: InputArtifact[ModelBlessing],
    pushed: InputArtifact[PushedModel],
    report: OutputArtifact[RunReport],
    config: Parameter[str],
    serving_folder: Parameter[str],
    run_id: Parameter[str],
) -> None:
    dataset, candidate = Dataset.load(examples.uri), model_folder.in_artifact(model.uri)
    blocks = image_sets.stored(dataset.folder, image_sets.subsample(dataset.used(), _GRID_IMAGES))
    real = np.stack([record.pixels for block in blocks for record in block.load()])
    grids, samples_path = {"Real images": pictures.grid(real)}, None
    with contextlib.suppress(InputError):  # the checks say why there are no samples
        grids["Candidate"] = pictures.grid(Generator(candidate).images(range(_GRID_IMAGES)))
        samples_path = storage.join(report.uri, "samples.png")
        storage.write(samples_path, pictures.png(grids["Candidate"]))

    training = model_folder.read(candidate, model_folder.TRAINING) or dict(_UNTRAINED)
    training.pop("format", None)
    version = pushed.get_string_custom_property("pushed_version")
    record: dict[str, Any] = Verdict.load(blessing.uri).summary() | {
        "pushed_version": int(version) if version else None,
        "model": pushed.get_string_custom_property("pushed_destination") or None,
        "candidate": candidate if model_folder.is_whole(candidate) else None,
        "report": storage.join(report.uri, "report.html"),
        "sample_grid": samples_path,
        "training": training,
        "data": dataset.summary(),
        "config": json.loads(config),
    }
    storage.write(record["report"], page.render(record["config"]["name"], record, grids).encode())
    run_record.save(ServingFolder(serving_folder), run_id, record)
    progress.finish("Report", record["report"])
