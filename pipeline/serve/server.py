"""Runs the app on uvicorn, beside a thread that follows the serving folder."""

import contextlib
import socket
import threading
from collections.abc import Callable

import uvicorn

from components import storage
from components.registry.folder import ServingFolder
from pipeline.serve import app
from pipeline.serve.models import Models

_LOCAL_POLL_SECONDS, _REMOTE_POLL_SECONDS = 0.5, 10


def run(serving: ServingFolder, listener: socket.socket, ready: Callable[[Models], None]) -> None:
    """Returns on Ctrl-C or SIGTERM, once the requests under way are answered."""
    models, stop = Models(serving), threading.Event()
    seconds = _REMOTE_POLL_SECONDS if storage.is_remote(serving.path) else _LOCAL_POLL_SECONDS
    follower = threading.Thread(target=models.follow, args=(stop, seconds))
    config = uvicorn.Config(app.create(models), log_level="warning", timeout_graceful_shutdown=10)
    follower.start()
    try:
        with contextlib.suppress(KeyboardInterrupt):
            ready(models)
            uvicorn.Server(config).run([listener])
    finally:
        stop.set()
        follower.join()
