"""Arrays in an HDF5 file, read with h5py."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.ingest.sources import arrays, base
from components.ingest.sources.arrays import ArrayFile, Header
from components.ingest.sources.base import Part, Skipped
from components.io import storage
from components.io.storage import File

_KERAS_MARKS = {"model_config", "layer_names", "keras_version"}


@dataclass(frozen=True)
class Hdf5File(ArrayFile):
    """The arrays of an HDF5 file, by their paths in it."""

    def headers(self) -> dict[str, Header]:
        found = {}

        def note(key: str, node: Any) -> None:
            # Values that are kept in other files would escape the fingerprint.
            if getattr(node, "shape", None) is not None and not (node.external or node.is_virtual):
                found[key] = Header(node.shape, node.dtype)

        with self.opened() as root:
            root.visititems(note)
        return found

    def read(self, wanted: Sequence[tuple[str, range | None]]) -> Iterator[np.ndarray]:
        with self.opened() as root:
            for key, rows in wanted:
                yield np.asarray(root[key][() if rows is None else slice(rows.start, rows.stop)])

    @contextlib.contextmanager
    def opened(self) -> Iterator[Any]:
        import h5py  # not at the top: listing a source must stay quick

        with (
            base.reading(self.file, "HDF5", KeyError, RuntimeError),
            storage.open_binary(self.file.path) as raw,
            h5py.File(raw, "r") as root,
        ):
            yield root


def parts(file: File, prefix: str) -> list[Part]:
    """Divides an HDF5 file's image arrays into parts. A Keras model is skipped."""
    source = Hdf5File(file)
    with source.opened() as root:
        if _KERAS_MARKS & set(root.attrs) or file.path.endswith(".weights.h5"):
            return [Skipped(base.own_name(file, prefix), "a Keras model, not images")]
    return arrays.parts(source, prefix)
