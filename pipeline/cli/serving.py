"""The commands on the serving folder: `wgan sample`, `status`, `rollback` and `serve`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from components.registry.folder import ServingFolder
    from pipeline.cli.session import Session


@click.command()
@click.option(
    "--out", required=True, metavar="PATH", help="A folder, or one grid if it ends in .png."
)
@click.option("-n", "count", type=click.IntRange(1), help="How many seeds.  [default: 64, or 8]")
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
@options.on_serving_folder
def sample(
    session: "Session",
    serving: "ServingFolder",
    out: str,
    count: int | None,
    seed: int,
    label: str | None,
    frames: int | None,
) -> None:
    """Write images from the served model."""
    from pipeline.cli import serving_views
    from pipeline.local import commands
    from pipeline.sampling.request import Request

    request = Request(out, count, seed, label, frames)
    session.report(commands.sample(session, serving, request), serving_views.sample)


@click.command()
@click.option(
    "--runs", type=click.IntRange(1), default=20, show_default=True, help="How many runs to list."
)
@options.on_serving_folder
def status(session: "Session", serving: "ServingFolder", runs: int) -> None:
    """Show what is served, the versions kept, and each run's verdict."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.status(serving, runs), serving_views.status)


@click.command()
@click.argument("version", type=int, required=False)
@options.on_serving_folder
def rollback(session: "Session", serving: "ServingFolder", version: int | None) -> None:
    """Serve an earlier model again: VERSION, or the one before the served one."""
    from pipeline.cli import serving_views
    from pipeline.local import commands

    session.report(commands.rollback(serving, version), serving_views.rollback)


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=8501, show_default=True, help="0 picks one."
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@options.on_serving_folder
def serve(session: "Session", serving: "ServingFolder", port: int, host: str) -> None:
    """Serve the model over TensorFlow Serving's REST protocol, with a page of samples."""
    from pipeline.cli import serving_views
    from pipeline.local import served
    from pipeline.serve.listener import listen, url

    served.model(serving)
    with listen(host, port) as listener, session.temporary_log():
        from pipeline.serve import models, server

        def announce(loaded: models.Models) -> None:
            result = {"url": url(listener), "name": loaded.name, "version": loaded.current.version}
            session.report(result, serving_views.serve)

        server.run(serving, listener, announce)
