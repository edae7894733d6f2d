"""Writes that a crash cannot leave half done."""

import contextlib
import os
import uuid


def write_atomically(path: str, content: bytes, *, durable: bool = True) -> None:
    """Writes a file so that it appears whole or not at all.

    With `durable`, the content is on the disk before it takes the name.
    """
    if "://" in path:  # an object appears only once it is whole
        import tensorflow as tf

        with tf.io.gfile.GFile(path, "wb") as remote:
            remote.write(content)
        return
    folder = os.path.dirname(os.path.abspath(path))
    os.makedirs(folder, exist_ok=True)
    partial = os.path.join(folder, f".{uuid.uuid4().hex}.partial")
    try:
        with open(partial, "wb") as file:
            file.write(content)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.remove(partial)
