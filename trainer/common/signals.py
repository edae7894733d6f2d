"""Turns SIGTERM and Ctrl-C into a request to stop at the next safe point."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Yields an event that SIGTERM and Ctrl-C set, in place of their usual handlers.

    Outside the main thread, no signal sets it.
    """
    requested = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only it may set handlers
        yield requested
        return
    earlier = {
        number: signal.signal(number, lambda *_: requested.set())
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield requested
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler or signal.SIG_DFL)
