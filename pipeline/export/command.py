"""Writes the converted model, and beside it what its clients need to know."""

import hashlib
import os

from components import storage
from components.registry.folder import ServingFolder
from pipeline.local import overlap, preflight, source
from pipeline.local.job import Job
from pipeline.results import Export
from trainer.errors import InputError
from trainer.labels import Labels

KINDS = ("onnx", "tflite")
FORMAT = 1  # of FILE.json
_OF_THE_VERDICT = ("verdict", "checks", "turned_off", "metrics", "run_id", "approved_by")


def export(
    job: Job, serving: ServingFolder, out: str, kind: str | None, choice: source.Choice
) -> Export:
    kind, model = _kind(out, kind), source.find(serving, choice)
    model.require_latents("An export")
    if not os.path.basename(out) or os.path.isdir(out):
        raise InputError(f"--out {out}: name a file, such as generator.{kind}.")
    preflight.require_writable(os.path.dirname(out) if not storage.is_remote(out) else out, "--out")
    overlap.check_output(out, "--out", job.workdir, serving.path, {})
    with job.temporary_log(), storage.local_folder(model.path) as local:
        from pipeline.export.convert import convert

        converted = convert(local, kind)
    checked = {key: value for key, value in converted._asdict().items() if key != "content"}
    about = {
        "format": FORMAT,
        "sha256": hashlib.sha256(converted.content).hexdigest(),
        "version": model.version,
        **{key: model.description[key] for key in ("image_shape", "latent_size")},
        "labels": Labels.of(model.description).listed,
        **{key: model.judged.get(key) for key in _OF_THE_VERDICT},
        **checked,
        "warnings": model.warnings,
    }
    storage.write(out, converted.content)
    storage.write_json(f"{out}.json", about)
    return Export(
        model=model.path,
        format=kind,
        out=out,
        description=f"{out}.json",
        warnings=model.warnings,
        **checked,
    )


def _kind(out: str, stated: str | None) -> str:
    suffix = os.path.splitext(out)[1].lower().lstrip(".")
    if stated is not None and stated not in KINDS:
        raise InputError(f"The format is {stated!r}, but should be {' or '.join(KINDS)}.")
    if stated is None and suffix not in KINDS:
        raise InputError(f"--out {out} does not end in .onnx or .tflite, so give --format.")
    if stated and suffix in KINDS and suffix != stated:
        raise InputError(f"--out {out} would be a misleading name for the format {stated}.")
    return stated or suffix
