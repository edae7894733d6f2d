"""A lock for an object store, which cannot tell that a holder has died.

Each holder creates the next numbered file, which only one can, and rewrites it to show that it is
alive. A file that stays the same for too long is passed over. No two clocks are compared.
"""

import contextlib
import time
import uuid
from collections.abc import Callable, Iterator

from components import deletion, storage
from trainer.errors import WganError

_RELEASED = b"released"


@contextlib.contextmanager
def held(folder: str, patience: float = 60) -> Iterator[Callable[[], None]]:
    """Yields `renew`. Call it before each change: it raises if another has taken over."""
    number = _acquire(folder, patience)
    path = storage.join(folder, str(number))

    def renew() -> None:
        if _newest(folder) != number:
            raise WganError(
                f"Nothing was pushed: this push stalled, and another took over {folder}. Run again."
            )
        storage.write(path, uuid.uuid4().bytes)

    try:
        for older in _numbers(folder):
            if older < number:
                deletion.remove(deletion.by_name(storage.join(folder, str(older)), r"\d+"))
        yield renew
    finally:
        storage.write(path, _RELEASED)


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


def _content(folder: str, number: int) -> bytes | None:
    try:
        return storage.read(storage.join(folder, str(number)))
    except Exception:  # each store has its own error for a file that has just been cleared away
        if _newest(folder) == number:
            raise
        return None


def _numbers(folder: str) -> list[int]:
    return [int(name) for name in storage.names_under(folder) if name.isdecimal()]


def _newest(folder: str) -> int:
    return max(_numbers(folder), default=0)
