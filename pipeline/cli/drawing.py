"""The commands that take something from a model: `wgan sample` and `wgan export`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from components.registry.folder import ServingFolder
    from pipeline.cli.session import Session
    from pipeline.local.source import Choice

_VERSION = click.option(
    "--version", type=click.IntRange(1), metavar="N", help="A kept version, not the served one."
)
_MODEL = click.option(
    "--model", metavar="PATH", help="A staged model or a run's candidate, even a blocked one."
)


def _choice(version: int | None, model: str | None) -> "Choice":
    from pipeline.local.source import Choice

    return Choice(version, model, click.get_current_context().params["config"])


@click.command()
@click.option(
    "--out", required=True, metavar="PATH", help="A folder, or one grid if it ends in .png."
)
@click.option("-n", "count", type=click.IntRange(1), help="How many seeds.  [default: 64, or 8]")
@click.option(
    "--per-class",
    type=click.IntRange(1),
    metavar="N",
    help="N images of each class, in a folder for each.",
)
@click.option(
    "--seed",
    type=click.IntRange(-(2**62), 2**62),
    metavar="INTEGER",
    default=0,
    help="The first image's seed; the others follow it.",
)
@click.option("--label", help="A class's name or number, for a conditional model.")
@click.option(
    "--interpolate",
    "frames",
    type=click.IntRange(2, 1000),
    metavar="FRAMES",
    help="Go from each seed's image to the next one's in this many frames.",
)
@_VERSION
@_MODEL
@options.on_serving_folder
def sample(
    session: "Session",
    serving: "ServingFolder",
    out: str,
    count: int | None,
    per_class: int | None,
    seed: int,
    label: str | None,
    frames: int | None,
    version: int | None,
    model: str | None,
) -> None:
    """Write images from the served model, or from another."""
    from pipeline.cli import serving_views
    from pipeline.sampling import command
    from pipeline.sampling.request import Request

    request = Request(out, count, seed, label, frames, per_class)
    result = command.sample(session, serving, request, _choice(version, model))
    session.report(result, serving_views.sample)


@click.command()
@click.option(
    "--format",
    "kind",
    type=click.Choice(["onnx", "tflite"]),
    help="For ONNX Runtime or for LiteRT.  [default: the suffix of FILE]",
)
@click.option("--out", required=True, metavar="FILE", help="FILE.json gets the labels and verdict.")
@_VERSION
@_MODEL
@options.on_serving_folder
def export(
    session: "Session",
    serving: "ServingFolder",
    kind: str | None,
    out: str,
    version: int | None,
    model: str | None,
) -> None:
    """Convert the served model, or another, to ONNX or LiteRT."""
    from pipeline.cli import serving_views
    from pipeline.export import command

    result = command.export(session, serving, out, kind, _choice(version, model))
    session.report(result, serving_views.export)
