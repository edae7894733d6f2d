"""Runs uvicorn and gRPC's server, beside a thread that follows the serving folder."""

import contextlib
import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO

import uvicorn

from components.io import storage
from components.registry.folder import ServingFolder
from pipeline.serve import app, rpc
from pipeline.serve.listener import GrpcListener
from pipeline.serve.models import Models
from pipeline.serve.monitor import Monitor

_LOCAL_POLL_SECONDS, _REMOTE_POLL_SECONDS = 0.5, 10
_GRACE_SECONDS = 10


@dataclass(frozen=True)
class Listeners:
    """Holds the open ports, the allowed origins and the access log for the server."""

    rest: socket.socket
    grpc: GrpcListener | None
    origins: Sequence[str]  # for CORS
    access_log: IO[str] | None


def run(serving: ServingFolder, listeners: Listeners, ready: Callable[[Models], None]) -> None:
    """Serves until Ctrl-C or SIGTERM, and then finishes the requests under way."""
    models, stop = Models(serving), threading.Event()
    monitor = Monitor(lambda: models.version, listeners.access_log)
    seconds = _REMOTE_POLL_SECONDS if storage.is_remote(serving.path) else _LOCAL_POLL_SECONDS
    follower = threading.Thread(target=models.follow, args=(stop, seconds, monitor.look_at_runs))
    routes = app.create(models, monitor, listeners.origins)
    config = uvicorn.Config(routes, log_level="warning", timeout_graceful_shutdown=_GRACE_SECONDS)
    with contextlib.ExitStack() as stack, contextlib.suppress(KeyboardInterrupt):
        monitor.look_at_runs(serving)
        follower.start()
        stack.callback(follower.join)
        stack.callback(stop.set)
        if listeners.grpc:
            server = listeners.grpc.server
            rpc.add(server, models, monitor)
            server.start()
            stack.callback(lambda: server.stop(_GRACE_SECONDS).wait())
        ready(models)
        uvicorn.Server(config).run([listeners.rest])
