"""`wgan sample`: a model's images as a folder, a grid or an array."""

import contextlib
import os
from collections.abc import Mapping
from typing import Annotated, Any

import click
import numpy as np
from pydantic import Field, InstanceOf
from rich.console import Console

from components.ingest.sources.find import find
from components.io import model_folder, signed_png, storage
from components.registry.folder import ServingFolder
from components.results import Shown
from pipeline.config.reading import anchored
from pipeline.frontend.arguments import (
    WORKDIR,
    ConfigSource,
    Count,
    Images,
    Path,
    String,
    checked_arguments,
    should_be,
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
    ChosenModel,
    ModelChoice,
    find_model,
    find_serving_folder,
    known_data,
)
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
    help="How many seeds, or how many for each image of --like.  "
    "[default: 64, or 8 with --interpolate or --like]",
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
@click.option(
    "--like",
    metavar="PATH",
    help="Draw new images that resemble this image, or each image in this folder.",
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
    like: str | None,
    version: int | None,
    model: str | None,
) -> None:
    """Write images from the served model, or from another."""
    request = Request(out, count, seed, label, frames, per_class, best, like)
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
    like: Images | None = None,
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
    more are drawn and that share is kept. With `like`, `n` images (8 by default) resemble each of
    the given ones, in the order of their names. `version` or `model` replaces the served model.
    """
    counts: dict[str | None, int] = {}
    if isinstance(per_class, Mapping):
        counts = {str(one): count for one, count in per_class.items()}
    elif per_class:
        counts = {None: per_class}
    target, label = None if out is None else os.fspath(out), None if label is None else str(label)
    serving = find_serving_folder(workdir, config, name, model)
    with Child(workdir, quiet) as child:
        given = child.path("like", like)
        request = Request(target, n, seed, label, interpolate, counts, best, given)
        return child.call(_draw, serving, request, ModelChoice(version, model, config))


def _draw(job: Job, serving: ServingFolder, request: Request, choice: ModelChoice) -> Samples:
    model = find_model(serving, choice)
    if request.frames or request.like:
        model.require_latents("--like" if request.like else "--interpolate")
    labels = Labels.from_description(model.description)
    is_scored = _is_scored(model, labels, request)
    plan = Plan.from_request(request, labels, model.version)
    shape = model.description.get("image_shape", [1, 1])
    request.require_room(plan.count, shape)
    given = [{"path": anchored(request.like)}] if request.like else []
    for one in given:
        find(one["path"])
    if request.out:
        data = [*known_data(job.workdir, serving, model, choice), *given]
        overlap.check_output(request.out, "--out", job.workdir, serving.path, data, plan.classes)
    result: dict[str, Any] = {"model": model.path, "out": request.out}
    warnings = list(model.warnings)
    with contextlib.ExitStack() as stack:
        if request.folder:
            stack.enter_context(folder.turn(request.folder))
            target = folder.SampleFolder(request.folder, plan)  # now, so that it refuses early
            result["manifest"] = storage.join(request.folder, folder.MANIFEST)
        stack.enter_context(job.temporary_log())

        from pipeline.sampling import draw

        local = stack.enter_context(storage.local_folder(model.path))
        if request.like:
            from pipeline.sampling.like import Lookalikes  # it loads Beam

            lookalikes = Lookalikes(model, labels, request)
            plan = plan.with_sources(lookalikes.sources)
            request.require_room(plan.count, shape)
            images = lookalikes.images(plan)
        else:
            plan = draw.scored(local, plan) if is_scored else plan
            images = draw.images(local, plan)
        result["images"] = plan.count
        if request.folder:
            if is_scored or request.like:  # its rows are known only now
                target = folder.SampleFolder(request.folder, plan)
            warnings += target.warnings() + _renamed(plan)
            identity = model_folder.identity(local)
            target.fill(signed_png.encode(image, identity) for image in images)
        elif request.out:
            is_even = request.per_class.keys() == {None}
            columns = request.seeds_each if request.like else request.frames
            columns = plan.count // request.per_class[None] if is_even else columns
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
    is_of_seeds = not (request.frames or request.like)
    return has_scorer and is_of_seeds and bool(request.best or request.folder)


def _renamed(plan: Plan) -> list[str]:
    pairs = ((plan.labels.names[number], plan.classes[number]) for number in plan.labels.offered)
    changed = [(label, name) for label, name in pairs if label != name]
    if not changed:
        return []
    label, name = changed[0]
    return [
        f"{len(changed):,} of the labels would not be safe as a folder's name or in a spreadsheet, "
        f"so another name is written, such as {name[:80]} for {label[:80]!r}."
    ]


def _show(console: Console, result: Samples) -> None:
    console.print(
        f"Wrote {result.images:,} images from {result.model} to {result.out}", soft_wrap=True
    )
    print_warnings(console, result.warnings)
