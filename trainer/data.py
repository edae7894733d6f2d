"""The images that the trainer learns from: arrays in memory, or shards of TFRecords."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import tensorflow as tf

from trainer.common.description import in_order
from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape


class Images(Protocol):
    """Defines a set of images of one shape that is read by shard."""

    @property
    def shape(self) -> ImageShape: ...

    @property
    def counts(self) -> Sequence[int]:
        """Returns the number of images in each shard."""

    def read(self, shards: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns those shards' images (uint8, [n, H, W, C]) and label names (string, [n])."""


@dataclass(frozen=True)
class ArrayImages:
    """Holds images and their label names in memory, as one shard."""

    images: np.ndarray
    labels: np.ndarray

    @property
    def shape(self) -> ImageShape:
        return self.images.shape[1], self.images.shape[2], self.images.shape[3]

    @property
    def counts(self) -> Sequence[int]:
        return [len(self.images)]

    def read(self, shards: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return tf.constant(self.images), tf.constant(self.labels.tolist(), tf.string)


@dataclass(frozen=True)
class RecordImages:
    """Reads images from TFRecord shards of tf.Examples: `pixels` (raw uint8), `label` (text)."""

    paths: Sequence[str]
    counts: Sequence[int]
    shape: ImageShape
    masks: Sequence[np.ndarray] | None = None  # by shard, the records that count; None for all

    def read(self, shards: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        records = tf.data.TFRecordDataset(tf.gather(list(self.paths), shards))
        if self.masks is not None:
            lengths = [len(mask) for mask in self.masks]
            masks = tf.RaggedTensor.from_row_lengths(np.concatenate(self.masks), lengths)
            wanted = tf.data.Dataset.from_tensor_slices(tf.gather(masks, shards).flat_values)
            both = tf.data.Dataset.zip((records, wanted))
            records = both.filter(lambda _, is_wanted: is_wanted).map(lambda record, _: record)
        count = tf.reduce_sum(tf.gather(tf.constant(list(self.counts), tf.int64), shards))
        text = tf.io.FixedLenFeature([], tf.string)
        parsed = tf.io.parse_example(
            records.batch(count).get_single_element(), {"pixels": text, "label": text}
        )
        pixels = tf.io.decode_raw(parsed["pixels"], tf.uint8)
        return tf.reshape(pixels, [-1, *self.shape]), parsed["label"]


@dataclass(frozen=True)
class TrainingData:
    """Holds the training images, the held-out images and the class names of a run."""

    train: Images
    held_out: Images | None  # only watched, never learned from
    fingerprint: str
    labels: tuple[str, ...] = ()  # a label's number is its place here
    split_rule: str = ""  # how images were held out; a warm start needs the same rule
    spellings: Mapping[str, str] = field(default_factory=dict)  # of labels, in the images' records

    @classmethod
    def from_arrays(
        cls,
        images: np.ndarray,
        labels: Sequence[object] | None = None,
        held_out: np.ndarray | None = None,
        held_out_labels: Sequence[object] | None = None,
    ) -> "TrainingData":
        train = _checked(images, labels)
        content = hashlib.sha256(train.images.tobytes() + train.labels.tobytes())
        return cls(
            train=train,
            held_out=None if held_out is None else _checked(held_out, held_out_labels),
            fingerprint=content.hexdigest()[:20],
            labels=tuple(in_order(set(train.labels.tolist()) - {""})),
        )

    def label_numbers(self, names: tf.Tensor) -> tf.Tensor:
        """Returns each label name's number, int32 [n], or zeros if the data has no labels."""
        if not self.labels:
            return tf.zeros(tf.shape(names), tf.int32)
        _, numbers = tf.unique(
            tf.concat([[self.spellings.get(one, one) for one in self.labels], names], 0)
        )
        return numbers[len(self.labels) :]

    def some(self, images: Images, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the pixels and label numbers of a seeded sample of at most `count` images."""
        total = sum(images.counts)
        picks = np.random.default_rng(0).choice(total, min(total, count), replace=False)
        pixels, labels = zip(*self.by_shard(images, picks), strict=True)
        return np.concatenate(pixels), np.concatenate(labels)

    def all_labels(self) -> np.ndarray:
        """Returns each training image's label number."""
        shards = self.by_shard(self.train, np.arange(sum(self.train.counts)))
        return np.concatenate([labels for _, labels in shards])

    def by_shard(
        self, images: Images, picks: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yields the pixels and label numbers of the images at those places, a shard at a time."""
        ends = np.cumsum(images.counts)
        shards = np.searchsorted(ends, picks, side="right")
        # Traced, a shard takes a tenth of the time. An array is one shard, and would be copied.
        read = tf.function(images.read, autograph=False) if len(ends) > 1 else images.read
        for shard in np.unique(shards):
            rows = picks[shards == shard] - (ends[shard] - images.counts[shard])
            pixels, names = read(tf.constant([shard]))
            yield pixels.numpy()[rows], self.label_numbers(names).numpy()[rows]


def evenly_by_class(labels: np.ndarray, count: int) -> np.ndarray:
    """Returns the rising places of a seeded sample, with as many of each class as it can have."""
    order = np.lexsort([np.random.default_rng(0).random(len(labels)), labels])
    ranks = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:count]])


def _checked(images: np.ndarray, labels: Sequence[object] | None) -> ArrayImages:
    if images.ndim == 3:
        images = images[..., None]
    if images.dtype != np.uint8 or images.ndim != 4 or images.shape[3] not in (1, 3):
        raise InputError(
            f"Images must be uint8, shaped [n, H, W] or [n, H, W, 1 or 3]; "
            f"these are {images.dtype} {list(images.shape)}."
        )
    names = [""] * len(images) if labels is None else [str(label) for label in labels]
    if not names or len(names) != len(images):
        raise InputError(f"Got {len(images)} images and {len(names)} labels.")
    return ArrayImages(images, np.array(names))
