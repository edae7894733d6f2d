"""`wgan export`: the generator for ONNX Runtime or LiteRT, and what its clients need to know."""

import contextlib
import hashlib
import os

import click
from rich.console import Console

from components.ingest.sources.base import has_image_suffix
from components.io import storage
from components.registry.folder import ServingFolder
from components.results import Shown
from pipeline import preflight
from pipeline.frontend.arguments import (
    WORKDIR,
    ConfigSource,
    Count,
    Path,
    String,
    checked_arguments,
)
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import (
    MODEL,
    VERSION,
    Session,
    given_config,
    on_serving_folder,
)
from pipeline.frontend.terminal import (
    print_warnings,
)
from pipeline.model_choice import (
    ModelChoice,
    find_model,
    find_serving_folder,
    known_data,
)
from pipeline.workdir import overlap
from trainer.common.description import Labels
from trainer.common.errors import InputError

KINDS = ("onnx", "tflite")
FORMAT = 1  # of FILE.json
_OF_THE_VERDICT = ("verdict", "grade", "checks", "turned_off", "metrics", "run_id", "approved_by")


class Export(Shown):
    """Describes an exported model file, and how closely it matches the SavedModel."""

    model: str
    format: str
    out: str
    description: str  # the JSON file beside it
    runtime: str  # in which it was run
    compared_images: int
    largest_difference: int  # from the SavedModel's pixels, in levels of 255
    warnings: list[str]

    @property
    def headline(self) -> str:
        return (
            f"In {self.runtime}, {self.compared_images:,} images differ from the SavedModel's by "
            f"at most {self.largest_difference} of 255 levels."
        )


@click.command()
@click.option(
    "--format",
    "kind",
    type=click.Choice(["onnx", "tflite"]),
    help="For ONNX Runtime or for LiteRT.  [default: the suffix of FILE]",
)
@click.option("--out", required=True, metavar="FILE", help="FILE.json gets the labels and verdict.")
@VERSION
@MODEL
@on_serving_folder
def command(
    session: Session,
    serving: ServingFolder,
    kind: str | None,
    out: str,
    version: int | None,
    model: str | None,
) -> None:
    """Convert the served model, or another, to ONNX or LiteRT."""
    result = _write(session, serving, out, kind, ModelChoice(version, model, given_config()))
    session.report(result, _show)


@checked_arguments
def export(
    out: Path,
    *,
    format: String | None = None,
    version: Count | None = None,
    model: Path | None = None,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> Export:
    """Converts the served model, or `version` or `model`, to an `onnx` or `tflite` file.

    The suffix of `out` gives the format, and `out`.json gets the labels and the verdict. Nothing is
    written unless the converted model draws the same images.
    """
    serving = find_serving_folder(workdir, config, name, model)
    with Child(workdir, quiet) as child:
        return child.call(_write, serving, out, format, ModelChoice(version, model, config))


def _write(
    job: Job, serving: ServingFolder, out: str, kind: str | None, choice: ModelChoice
) -> Export:
    kind, model = _kind(out, kind), find_model(serving, choice)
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
    data = known_data(job.workdir, serving, model, choice)
    is_ours = is_described and _is_as_described(out)
    overlap.check_file(out, job.workdir, serving.path, [] if is_ours else data)
    with job.temporary_log(), storage.local_folder(model.path) as local:
        from pipeline.conversion import convert

        converted = convert(local, kind)
    checked = {key: value for key, value in converted._asdict().items() if key != "content"}
    about = {
        "format": FORMAT,
        "sha256": hashlib.sha256(converted.content).hexdigest(),
        "version": model.version,
        **{key: model.description[key] for key in ("image_shape", "latent_size")},
        "labels": Labels.from_description(model.description).listed,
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


def _show(console: Console, result: Export) -> None:
    console.print(
        f"Wrote {result.out} and {result.description} from {result.model}", soft_wrap=True
    )
    console.print(result.headline, soft_wrap=True)
    print_warnings(console, result.warnings)
