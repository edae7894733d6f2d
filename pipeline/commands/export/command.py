"""Writes the converted model, and beside it what its clients need to know."""

import contextlib
import hashlib
import os

from components.ingest.sources.base import has_image_suffix
from components.io import storage
from components.registry.folder import ServingFolder
from pipeline import preflight
from pipeline.commands import model_choice
from pipeline.commands.job import Job
from pipeline.results import Export
from pipeline.workdir import overlap
from trainer.common.description import Labels
from trainer.common.errors import InputError

KINDS = ("onnx", "tflite")
FORMAT = 1  # of FILE.json
_OF_THE_VERDICT = ("verdict", "grade", "checks", "turned_off", "metrics", "run_id", "approved_by")


def export(
    job: Job, serving: ServingFolder, out: str, kind: str | None, choice: model_choice.ModelChoice
) -> Export:
    kind, model = _kind(out, kind), model_choice.find(serving, choice)
    model.require_latents("An export")
    if not os.path.basename(out) or os.path.isdir(out):
        raise InputError(f"--out {out}: name a file, such as generator.{kind}.")
    preflight.require_writable(os.path.dirname(out) if not storage.is_remote(out) else out, "--out")
    is_described = _is_our_description(f"{out}.json")
    if not is_described and (storage.is_file(f"{out}.json") or os.path.lexists(f"{out}.json")):
        raise InputError(
            f"--out {out}: {out}.json was not written by `wgan export`, and would be lost. Move "
            "it, or name another file."
        )
    data = model_choice.known_data(job.workdir, serving, model, choice)
    is_ours = is_described and _is_as_described(out)
    overlap.check_file(out, job.workdir, serving.path, [] if is_ours else data)
    with job.temporary_log(), storage.local_folder(model.path) as local:
        from pipeline.commands.export.convert import convert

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


def _is_our_description(path: str) -> bool:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        about = storage.read_versioned(path, FORMAT)
        return {"sha256", "runtime", "compared_images"} <= set(about) and not os.path.islink(path)
    return False


def _is_as_described(out: str) -> bool:
    described = storage.read_json(f"{out}.json")["sha256"]
    return storage.is_file(out) and hashlib.sha256(storage.read(out)).hexdigest() == described


def _kind(out: str, stated: str | None) -> str:
    suffix = os.path.splitext(out)[1].lower().lstrip(".")
    if stated is not None and stated not in KINDS:
        raise InputError(f"The format is {stated!r}, but should be {' or '.join(KINDS)}.")
    if stated is None and suffix not in KINDS:
        raise InputError(f"--out {out} does not end in .onnx or .tflite, so give --format.")
    if stated and suffix != stated and (suffix in KINDS or has_image_suffix(out)):
        raise InputError(f"--out {out} would be a misleading name for the format {stated}.")
    return stated or suffix
