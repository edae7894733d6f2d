"""`wgan serve`."""

import contextlib
import re
from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from components.registry.folder import ServingFolder
    from pipeline.cli.session import Session

_PORT = click.IntRange(0, 65535)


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
@options.on_serving_folder
def serve(
    session: "Session",
    serving: "ServingFolder",
    port: int,
    grpc_port: int | None,
    host: str,
    access_log: str | None,
    origins: tuple[str, ...],
) -> None:
    """Serve the model over TensorFlow Serving's protocols, with pages of samples."""
    from components.registry import staged
    from pipeline.cli import serving_views
    from pipeline.local import served
    from pipeline.serve import listener, monitor

    if not (waiting := staged.waiting(serving)):
        served.model(serving)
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

        server.run(serving, server.Doors(rest, rpc, origins, log), announce)
