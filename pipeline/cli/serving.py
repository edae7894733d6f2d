"""The commands on the serving folder: to look at it, decide on it, draw from it and serve it."""

import contextlib
import re

import click

from components.registry import staged
from components.registry.folder import ServingFolder
from pipeline.cli import serving_views
from pipeline.cli.session import (
    Session,
    on_serving_folder,
)
from pipeline.commands.export.command import export
from pipeline.commands.model_choice import ModelChoice
from pipeline.commands.sample.command import sample
from pipeline.commands.sample.plan import Request
from pipeline.commands.serving import (
    promote,
    reject,
    require_recent_verdict,
    rollback,
    served_model,
    status,
    write_runs_page,
)
from pipeline.serve import listener, monitor

_BY = click.option("--by", metavar="NAME", help="Who decides.  [default: USER@HOST]")

_VERSION = click.option(
    "--version", type=click.IntRange(1), metavar="N", help="A kept version, not the served one."
)
_MODEL = click.option(
    "--model", metavar="PATH", help="A staged model or a run's candidate, even a blocked one."
)

_PORT = click.IntRange(0, 65535)


@click.command()
@click.option(
    "--runs", type=click.IntRange(1), default=20, show_default=True, help="How many runs to list."
)
@click.option("--out", metavar="FILE.html", help="Also write the page of all kept runs.")
@click.option(
    "--max-age",
    type=click.FloatRange(0, min_open=True),
    metavar="HOURS",
    help="Exit with 1 if no run has reached a verdict in this time.",
)
@on_serving_folder
def status_command(
    session: Session, serving: ServingFolder, runs: int, out: str | None, max_age: float | None
) -> None:
    """Show what is served, what is staged or kept, and how each run ended."""

    if out:
        write_runs_page(session, serving, out)
    if max_age:
        require_recent_verdict(serving, max_age)
    session.report(status(serving, runs), serving_views.status)


@click.command()
@click.argument("version", type=int, required=False)
@on_serving_folder
def rollback_command(session: Session, serving: ServingFolder, version: int | None) -> None:
    """Serve an earlier model again: VERSION, or the one before the served one."""

    session.report(rollback(serving, version, _config()), serving_views.rollback)


@click.command()
@click.argument("run", required=False)
@_BY
@on_serving_folder
def promote_command(
    session: Session, serving: ServingFolder, run: str | None, by: str | None
) -> None:
    """Serve the model that RUN staged, or the only staged one."""

    session.report(promote(serving, run, by, _config()), serving_views.decision)


@click.command()
@click.argument("run", required=False)
@click.option("--reason", help="Why, for `wgan status` and for later runs to say.")
@_BY
@on_serving_folder
def reject_command(
    session: Session,
    serving: ServingFolder,
    run: str | None,
    reason: str | None,
    by: str | None,
) -> None:
    """Drop the model that RUN staged, or the only staged one, for good."""

    session.report(reject(serving, run, reason, by, _config()), serving_views.decision)


def _config() -> str | None:
    config: str | None = click.get_current_context().params["config"]
    return config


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
@click.option("-n", "count", type=click.IntRange(1), help="How many seeds.  [default: 64, or 8]")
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
    help="Draw more, and keep this share: the surest of their class, and the most real.",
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
@on_serving_folder
def sample_command(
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
    result = sample(session, serving, request, ModelChoice(version, model, _config()))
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
@on_serving_folder
def export_command(
    session: Session,
    serving: ServingFolder,
    kind: str | None,
    out: str,
    version: int | None,
    model: str | None,
) -> None:
    """Convert the served model, or another, to ONNX or LiteRT."""

    result = export(session, serving, out, kind, ModelChoice(version, model, _config()))
    session.report(result, serving_views.export)


def _origins(_: click.Context, __: click.Parameter, origins: tuple[str, ...]) -> tuple[str, ...]:
    for origin in origins:  # a browser sends no path, so one with a path would never match
        if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^\s/*A-Z]+", origin):
            raise click.BadParameter(f"{origin} should be like https://app.example.com, or *.")
    return origins


@click.command()
@click.option("--port", type=_PORT, default=8501, show_default=True, help="0 picks one.")
@click.option("--grpc-port", type=_PORT, help="Speak gRPC too, on this port; usually 8500.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--access-log", metavar="FILE", help="Append a line for each request; - is standard output."
)
@click.option(
    "--cors",
    "origins",
    multiple=True,
    metavar="ORIGIN",
    callback=_origins,
    help="Let this site's pages call the server, or any with *. May be repeated.",
)
@on_serving_folder
def serve_command(
    session: Session,
    serving: ServingFolder,
    port: int,
    grpc_port: int | None,
    host: str,
    access_log: str | None,
    origins: tuple[str, ...],
) -> None:
    """Serve the model over TensorFlow Serving's protocols, with pages of samples."""

    if not (waiting := staged.waiting(serving)):
        served_model(serving)
    with contextlib.ExitStack() as stack:
        rest = stack.enter_context(listener.listen(host, port))
        rpc = None if grpc_port is None else listener.listen_for_grpc(rest, grpc_port)
        log = stack.enter_context(monitor.access_log(access_log, session.out.file))
        stack.enter_context(session.temporary_log())
        from pipeline.serve import models, server

        def announce(loaded: models.Models) -> None:
            result = {
                "url": listener.url(rest),
                "grpc": rpc and rpc.address,
                "name": loaded.name,
                "version": loaded.version,
                "staged": [one.run_id for one in waiting],
            }
            session.report(result, serving_views.serve)

        server.run(serving, server.Listeners(rest, rpc, origins, log), announce)
