"""A lock for an object store, which cannot tell that a holder has died.

Each holder creates the next numbered file, which only one can, and rewrites it by time to show that
it is alive. A file that stays the same for too long is passed over. No two clocks are compared.
"""

import contextlib
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator

from components.io import deletion, storage
from trainer.common.errors import WganError

_RELEASED = b"released"
_SECONDS_BETWEEN_WRITES = 1.1  # Cloud Storage allows one write a second to an object


@contextlib.contextmanager
def held(folder: str, patience: float = 60) -> Iterator[Callable[[], None]]:
    """Holds the lock in `folder`, and yields a `confirm` function.

    Call that before each change: it raises if another process has taken over.
    """
    number = _acquire(folder, patience)
    path = storage.join(folder, str(number))

    def confirm() -> None:
        if _newest(folder) != number:
            raise WganError(
                f"Nothing was pushed: this push stalled, and another took over {folder}. Run again."
            )

    stop = threading.Event()
    keeper = threading.Thread(target=_keep_until, args=(stop, path, patience / 6))
    keeper.start()
    try:
        for older in (one for one in _numbers(folder) if one < number):
            with contextlib.suppress(PermissionError):  # only the newest one counts
                deletion.remove(deletion.by_name(storage.join(folder, str(older)), r"\d+"))
        yield confirm
    finally:
        stop.set()
        keeper.join()


def _keep_until(stop: threading.Event, path: str, period: float) -> None:
    """Beside the work, because one upload can outlast the others' patience."""
    is_over = False
    while not is_over:
        time.sleep(_SECONDS_BETWEEN_WRITES if storage.is_remote(path) else 0)
        is_over = stop.wait(period)
        # After a failed write the others wait, or take over, which `confirm` then finds out.
        with contextlib.suppress(Exception):
            storage.write(path, _RELEASED if is_over else uuid.uuid4().bytes)


def _acquire(folder: str, patience: float) -> int:
    last_seen, since = None, time.monotonic()
    while True:
        newest = _newest(folder)
        content = _content(folder, newest) if newest else _RELEASED
        if (newest, content) != last_seen:
            last_seen, since = (newest, content), time.monotonic()
        is_free = content == _RELEASED or time.monotonic() - since > patience
        path = storage.join(folder, str(newest + 1))
        # A slow caller may create a number that was used and cleared away meanwhile.
        if is_free and storage.create_new(path, b"held") and _newest(folder) == newest + 1:
            return newest + 1
        time.sleep(min(0.5, patience / 10))


def _content(folder: str, number: int) -> bytes:
    try:
        return storage.read(storage.join(folder, str(number)))
    except FileNotFoundError:  # cleared away
        return uuid.uuid4().bytes


def _numbers(folder: str) -> list[int]:
    return [
        int(name) for name in storage.names_under(folder) if re.fullmatch(r"[1-9][0-9]{0,17}", name)
    ]


def _newest(folder: str) -> int:
    return max(_numbers(folder), default=0)
