"""`wgan serve`: opens the ports, and hands them to the server in `pipeline.serve`."""

import contextlib
import re
from typing import Any

import click
from rich.console import Console

from components.registry import staged
from components.registry.folder import ServingFolder
from pipeline.frontend.session import Session, on_serving_folder
from pipeline.model_choice import served_model
from pipeline.serve import listener, monitor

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
@on_serving_folder
def command(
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
            session.report(result, _show)

        server.run(serving, server.Listeners(rest, rpc, origins, log), announce)


def _show(console: Console, result: dict[str, Any]) -> None:
    url, name = result["url"], result["name"]
    serving = f"Serving version {result['version']}" if result["version"] else "No version yet"
    console.print(f"{serving} of {name}. Ctrl-C stops.", style="bold")
    lines = {
        "Samples": result["version"] and f"{url}/",
        "Staged": result["staged"] and f"{url}/staged",
        "Predict": f"{url}/v1/models/{name}:predict",
        "gRPC": result["grpc"],
    }
    for title, address in lines.items():
        if address:
            console.print(f"{title:<9}{address}", soft_wrap=True)
