"""Images in TFRecord files, in the layout that `trainer.data.RecordImages` reads."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import tensorflow as tf


class ImageRecord(NamedTuple):
    pixels: np.ndarray  # uint8 [H, W, C]
    label: str = ""


def write(path: str, records: Iterable[ImageRecord]) -> None:
    tf.io.gfile.makedirs(os.path.dirname(path))
    with tf.io.TFRecordWriter(path) as writer:
        for record in records:
            example = tf.train.Example()
            feature = example.features.feature
            feature["pixels"].bytes_list.value.append(record.pixels.tobytes())
            feature["shape"].int64_list.value.extend(record.pixels.shape)
            feature["label"].bytes_list.value.append(record.label.encode())
            writer.write(example.SerializeToString())


def examples(path: str, compression: str = "") -> Iterator[tf.train.Example]:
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


def count(path: str) -> int:
    return sum(1 for _ in examples(path)) if tf.io.gfile.exists(path) else 0
