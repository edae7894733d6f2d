"""Writes that a crash cannot leave half done."""

import os

import tensorflow as tf


def write_atomically(path: str, content: bytes) -> None:
    tf.io.gfile.makedirs(os.path.dirname(path))
    if "://" in path:  # an object appears only once it is whole
        with tf.io.gfile.GFile(path, "wb") as remote:
            remote.write(content)
        return
    with open(f"{path}.partial", "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    os.replace(f"{path}.partial", path)
