"""Encoded images in TFRecords of tf.Example, as TensorFlow Datasets writes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from components import storage
from components.ingest.sources.base import Item
from components.storage import File
from trainer.errors import InputError

_IMAGE_KEYS = ("image", "image/encoded", "image_raw")
_LABEL_KEYS = ("label", "image/class/text", "image/class/label")
_GZIP_MAGIC = b"\x1f\x8b\x08"


def _first(features: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        if key in features:
            values = features[key].bytes_list.value or features[key].int64_list.value
            if values:
                return values[0]
    return None


@dataclass(frozen=True)
class TFRecords:
    file: File
    prefix: str
    count = None

    def items(self) -> Iterator[Item]:
        import tensorflow as tf  # not at the top: listing a source must stay quick
        from google.protobuf.message import DecodeError

        from components import image_records

        with storage.local_file(self.file.path) as local:
            with open(local, "rb") as raw:
                compression = "GZIP" if raw.read(3) == _GZIP_MAGIC else ""
            try:
                for index, example in enumerate(image_records.examples(local, compression)):
                    yield self._item(f"{self.prefix}{index:06d}", example.features.feature)
            except (tf.errors.DataLossError, DecodeError) as error:
                raise InputError(
                    f"{self.file.path} is damaged, or does not hold tf.Example records."
                ) from error

    def _item(self, name: str, features: Any) -> Item:
        image, label = _first(features, _IMAGE_KEYS), _first(features, _LABEL_KEYS)
        if not isinstance(image, bytes):
            return Item(
                name, problem="no encoded image in the feature 'image'", declared_image=True
            )
        if isinstance(label, bytes):
            label = label.decode(errors="backslashreplace")
        return Item(
            name, image, label="" if label in (None, -1) else str(label), declared_image=True
        )
