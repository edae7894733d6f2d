"""`wgan sample`: a model's images as a folder, a grid or an array."""

import contextlib
import os
from collections.abc import Mapping
from typing import Annotated, Any

import click
import numpy as np
from pydantic import Field, InstanceOf
from rich.console import Console

from components.io import model_folder, signed_png, storage
from components.io.text import figure as figure
from components.registry.folder import ServingFolder
from components.results import Shown
from pipeline.frontend.arguments import (
    WORKDIR,
    ConfigSource,
    Count,
    Path,
    String,
    checked_arguments,
    should_be,
)
from pipeline.frontend.arguments import Images as Images
from pipeline.frontend.arguments import Settings as Settings
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import BY as BY
from pipeline.frontend.session import FAILED as FAILED
from pipeline.frontend.session import MODEL, VERSION, Session, given_config, on_serving_folder
from pipeline.frontend.session import amount as amount
from pipeline.frontend.session import in_session as in_session
from pipeline.frontend.session import in_session_with_settings as in_session_with_settings
from pipeline.frontend.terminal import MOST_CLASSES_SHOWN as MOST_CLASSES_SHOWN
from pipeline.frontend.terminal import STATUS_STYLES as STATUS_STYLES
from pipeline.frontend.terminal import plain_table as plain_table
from pipeline.frontend.terminal import print_warnings
from pipeline.frontend.verdicts import show_verdict as show_verdict
from pipeline.model_choice import HOW_TO_SERVE as HOW_TO_SERVE
from pipeline.model_choice import (
    ChosenModel,
    ModelChoice,
    find_model,
    find_serving_folder,
    known_data,
)
from pipeline.model_choice import served_model as served_model
from pipeline.sampling import folder
from pipeline.sampling.plan import Plan, Request
from pipeline.workdir import overlap
from trainer.common import pictures
from trainer.common.description import Labels
from trainer.common.errors import InputError
from trainer.settings import Integer, Number

_MOST_SEED, _MOST_FRAMES = 2**62, 1000

Seed = Annotated[Integer, Field(ge=-_MOST_SEED, le=_MOST_SEED)]
Frames = Annotated[Integer, Field(ge=2, le=_MOST_FRAMES)]
Label = Annotated[str | Integer, should_be("a class's name or number")]
PerClass = Annotated[
    Count | Annotated[Mapping[Label, Annotated[Integer, Field(ge=0)]], Field(min_length=1)],
    should_be("a count, or a dict such as {'cat': 100}"),
]


class Samples(Shown):
    """Holds the images that `wgan sample` drew, or says where they were written."""

    model: str
    images: int  # how many
    out: str | None
    manifest: str | None = None  # of a folder
    warnings: list[str] = Field([])
    labels: list[str] | None = Field(None, exclude=True, repr=False)  # of each of `pixels`
    pixels: InstanceOf[np.ndarray] | None = Field(
        None, exclude=True, repr=False
    )  # uint8 [n, H, W, C], if no `out`


def _counts_by_class(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str | None, int]:
    counts: dict[str | None, int] = {}
    for value in values:
        label, equals, count = value.rpartition("=")
        least = click.IntRange(0 if equals else 1)
        counts[label if equals else None] = least(count, option, context)
    return counts


@click.command()
@click.option(
    "--out", required=True, metavar="PATH", help="A folder, or one grid if it ends in .png."
)
@click.option(
    "-n",
    "count",
    type=click.IntRange(1),
    help="How many seeds.  [default: 64, or 8 with --interpolate]",
)
@click.option(
    "--per-class",
    multiple=True,
    callback=_counts_by_class,
    metavar="[LABEL=]N",
    help="N images of each class, or of that one, in a folder for each. May be repeated.",
)
@click.option(
    "--best",
    type=float,
    metavar="SHARE",
    help="Draw more, and keep this share: those with the highest confidence and realism.",
)
@click.option(
    "--seed",
    type=click.IntRange(-_MOST_SEED, _MOST_SEED),
    metavar="INTEGER",
    default=0,
    help="The first image's seed; the others follow it.",
)
@click.option("--label", help="A class's name or number, for a conditional model.")
@click.option(
    "--interpolate",
    "frames",
    type=click.IntRange(2, _MOST_FRAMES),
    metavar="FRAMES",
    help="Go from each seed's image to the next one's in this many frames.",
)
@VERSION
@MODEL
@on_serving_folder
def command(
    session: Session,
    serving: ServingFolder,
    out: str,
    count: int | None,
    per_class: dict[str | None, int],
    best: float | None,
    seed: int,
    label: str | None,
    frames: int | None,
    version: int | None,
    model: str | None,
) -> None:
    """Write images from the served model, or from another."""
    request = Request(out, count, seed, label, frames, per_class, best)
    result = _draw(session, serving, request, ModelChoice(version, model, given_config()))
    session.report(result, _show)


@checked_arguments
def sample(
    n: Count | None = None,
    *,
    seed: Seed = 0,
    label: Label | None = None,
    interpolate: Frames | None = None,
    per_class: PerClass | None = None,
    best: Number | None = None,
    out: Path | None = None,
    version: Count | None = None,
    model: Path | None = None,
    config: ConfigSource | None = None,
    name: String | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> Samples:
    """Draws the served model's images for `n` seeds (64 by default), from `seed` on.

    They are the result's `pixels`, uint8 `[n, H, W, C]`, unless `out` names a folder or a .png to
    write instead. `interpolate` goes from each seed's image to the next one's in that many frames.
    `per_class` takes the place of `n`: one count for all classes, or `{label: count}`. With `best`,
    more are drawn and that share is kept. `version` or `model` replaces the served model.
    """
    counts: dict[str | None, int] = {}
    if isinstance(per_class, Mapping):
        counts = {str(one): count for one, count in per_class.items()}
    elif per_class:
        counts = {None: per_class}
    target, label = None if out is None else os.fspath(out), None if label is None else str(label)
    request = Request(target, n, seed, label, interpolate, counts, best)
    serving = find_serving_folder(workdir, config, name, model)
    with Child(workdir, quiet) as child:
        return child.call(_draw, serving, request, ModelChoice(version, model, config))


def _draw(job: Job, serving: ServingFolder, request: Request, choice: ModelChoice) -> Samples:
    model = find_model(serving, choice)
    if request.frames:
        model.require_latents("--interpolate")
    labels = Labels.from_description(model.description)
    is_scored = _is_scored(model, labels, request)
    plan = Plan.from_request(request, labels, model.version)
    request.require_room(plan.count, model.description.get("image_shape", [1, 1]))
    if request.out:
        data = known_data(job.workdir, serving, model, choice)
        overlap.check_output(request.out, "--out", job.workdir, serving.path, data, plan.classes)
    result: dict[str, Any] = {"model": model.path, "images": plan.count, "out": request.out}
    warnings = list(model.warnings)
    with contextlib.ExitStack() as stack:
        if request.folder:
            stack.enter_context(folder.turn(request.folder))
            target = folder.SampleFolder(request.folder, plan)  # now, so that it refuses early
            result["manifest"] = storage.join(request.folder, folder.MANIFEST)
        stack.enter_context(job.temporary_log())

        from pipeline.sampling import draw

        local = stack.enter_context(storage.local_folder(model.path))
        if is_scored:
            plan = draw.scored(local, plan)
        images = draw.images(local, plan)
        if request.folder:
            target = folder.SampleFolder(request.folder, plan) if is_scored else target
            warnings += target.warnings() + _renamed(plan)
            identity = model_folder.identity(local)
            target.fill(signed_png.encode(image, identity) for image in images)
        elif request.out:
            is_even = request.per_class.keys() == {None}
            columns = plan.count // request.per_class[None] if is_even else request.frames
            storage.write(request.out, pictures.png(pictures.grid(np.stack([*images]), columns)))
        else:
            numbers = [
                plan.label_of(s) for s in plan.seeds.tolist() for _ in range(request.frames or 1)
            ]
            result["labels"] = [labels.names[n] for n in numbers if n is not None] or None
            result["pixels"] = np.stack([*images])
    return Samples(**result, warnings=warnings) if warnings else Samples(**result)


def _is_scored(model: ChosenModel, labels: Labels, request: Request) -> bool:
    has_scorer = model.has_sound(model_folder.SCORER)
    if request.best and not has_scorer:
        fix = "Train it again" if labels.names else "Train with train.conditional=true"
        raise InputError(
            f"--best needs the scorer that is stored with a conditional model, and {model.path} "
            f"has none. {fix}."
        )
    return has_scorer and bool(request.best or request.folder) and not request.frames


def _renamed(plan: Plan) -> list[str]:
    pairs = ((plan.labels.names[number], plan.classes[number]) for number in plan.labels.offered)
    changed = [(label, name) for label, name in pairs if label != name]
    if not changed:
        return []
    label, name = changed[0]
    return [
        f"{len(changed):,} of the labels would not be safe as a folder's name or in a spreadsheet, "
        f"and are written otherwise, such as {name[:80]} for {label[:80]!r}."
    ]


def _show(console: Console, result: Samples) -> None:
    console.print(
        f"Wrote {result.images:,} images from {result.model} to {result.out}", soft_wrap=True
    )
    print_warnings(console, result.warnings)
