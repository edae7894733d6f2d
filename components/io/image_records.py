"""Images in TFRecord files, in the layout that `trainer.data.RecordImages` reads."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_FRAMING_BYTES = 16  # a record's length, and two checksums


class ImageRecord(NamedTuple):
    """One image's pixels and label."""

    pixels: np.ndarray  # uint8 [H, W, C]
    label: str = ""


def _serialized(record: ImageRecord) -> bytes:
    example = tf.train.Example()
    feature = example.features.feature
    feature["pixels"].bytes_list.value.append(record.pixels.tobytes())
    feature["shape"].int64_list.value.extend(record.pixels.shape)
    feature["label"].bytes_list.value.append(record.label.encode())
    return example.SerializeToString()


@functools.lru_cache(maxsize=4096)
def stored_bytes(shape: tuple[int, ...], label: str) -> int:
    """Returns how many bytes one such image adds to a TFRecord file."""
    return len(_serialized(ImageRecord(np.zeros(shape, np.uint8), label))) + _FRAMING_BYTES


@contextlib.contextmanager
def writer(path: str) -> Iterator[Callable[[ImageRecord], None]]:
    """Opens a TFRecord file, and yields a function that adds one image to it."""
    tf.io.gfile.makedirs(os.path.dirname(path))
    with tf.io.TFRecordWriter(path) as file:
        yield lambda record: file.write(_serialized(record))


def write(path: str, records: Iterable[ImageRecord]) -> None:
    with writer(path) as add:
        for record in records:
            add(record)


def examples(path: str, compression: str = "") -> Iterator[tf.train.Example]:
    """Yields each tf.Example in a TFRecord file."""
    # Unlike tf.data, this reader does not start TensorFlow's runtime, which would fix the
    # devices before the Trainer has chosen them.
    for record in tf.compat.v1.io.tf_record_iterator(path, compression):
        yield tf.train.Example.FromString(record)


def read(path: str) -> Iterator[ImageRecord]:
    for example in examples(path):
        feature = example.features.feature
        pixels = np.frombuffer(feature["pixels"].bytes_list.value[0], np.uint8)
        shape = list(feature["shape"].int64_list.value)
        yield ImageRecord(pixels.reshape(shape), feature["label"].bytes_list.value[0].decode())
