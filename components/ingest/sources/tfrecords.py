"""Images in TFRecords of tf.Example, as TensorFlow Datasets and the detection API write them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.ingest.sources import arrays, base
from components.ingest.sources.base import Item, Part
from components.io import storage
from components.io.storage import File

_IMAGE_KEYS = ("image", "image/encoded", "image_raw", "img", "data")
_LABEL_KEYS = ("label", "image/class/text", "image/class/label", "class", "target")
_GZIP_MAGIC = b"\x1f\x8b\x08"
_SHARE_BYTES, _MOST_SHARES = 256 << 20, 16


def _values(features: Any, key: str) -> Any:
    return key in features and (features[key].bytes_list.value or features[key].int64_list.value)


def _first(features: Any, keys: tuple[str, ...]) -> Any:
    return next((values[0] for key in keys if (values := _values(features, key))), None)


def _as_stated(image: bytes, features: Any) -> bytes | np.ndarray:
    """Raw pixels, if the record states a shape of exactly that many bytes."""
    sides = [_first(features, (key,)) for key in ("height", "width", "depth")]
    shape = list(_values(features, "shape") or filter(None, sides))
    is_sound = len(shape) in (2, 3) and all(isinstance(side, int) and side > 0 for side in shape)
    is_encoded = image.startswith((b"\x89PNG\r\n", b"\xff\xd8\xff\xe0", b"\xff\xd8\xff\xe1"))
    if is_encoded or not is_sound or math.prod(shape) != len(image):
        return image
    pixels = arrays.as_image(np.frombuffer(image, np.uint8).reshape(shape))
    return pixels if pixels.shape[2] <= 4 else image


@dataclass(frozen=True)
class TFRecords(Part):
    """A part that reads one share of a TFRecord file.

    Records have no index, so each share passes over the file and decodes only its own.
    """

    file: File
    prefix: str
    share: int = 0
    shares: int = 1

    def items(self) -> Iterator[Item]:
        import tensorflow as tf  # not at the top: listing a source must stay quick
        from google.protobuf.message import DecodeError

        from components.io import image_records

        with (
            base.reading(self.file, "tf.Example records", tf.errors.DataLossError, DecodeError),
            storage.local_file(self.file.path) as local,
        ):
            with open(local, "rb") as raw:
                compression = "GZIP" if raw.read(3) == _GZIP_MAGIC else ""
            for index, example in enumerate(image_records.examples(local, compression)):
                if index // base.FILES_PER_PART % self.shares == self.share:
                    yield self._item(f"{self.prefix}{index:06d}", example.features.feature)

    def _item(self, name: str, features: Any) -> Item:
        image, label = _first(features, _IMAGE_KEYS), _first(features, _LABEL_KEYS)
        if not isinstance(image, bytes):
            problem = f"no image in the feature 'image', only {', '.join(sorted(features)[:8])}"
            return Item(name, problem=problem, declared_image=True)
        label = "" if label in (None, -1) else base.label_text(label)
        return Item(name, _as_stated(image, features), label=label, declared_image=True)


def parts(file: File, prefix: str) -> list[Part]:
    """Divides a TFRecord file into shares, by its size."""
    shares = min(_MOST_SHARES, 1 + file.size // _SHARE_BYTES)
    return [TFRecords(file, prefix, share, shares) for share in range(shares)]
