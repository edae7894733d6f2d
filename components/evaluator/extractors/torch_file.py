"""Reads a PyTorch state dict without PyTorch, and without running any code that it names."""

import collections
import io
import pickle
import zipfile
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

_DTYPES = {
    "FloatStorage": "<f4",
    "DoubleStorage": "<f8",
    "HalfStorage": "<f2",
    "LongStorage": "<i8",
}


@dataclass
class _View:
    storage: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    def array(self, values: np.ndarray) -> np.ndarray:
        steps = (
            np.arange(size) * stride for size, stride in zip(self.shape, self.strides, strict=True)
        )
        return np.asarray(values[self.offset + sum(np.ix_(*steps))])


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, np.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) == ("collections", "OrderedDict"):
            return collections.OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda *arguments: _View(*arguments[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        if module == "torch" and name in _DTYPES:
            return np.dtype(_DTYPES[name])
        raise pickle.UnpicklingError(f"it holds {module}.{name}, not only tensors")

    def persistent_load(self, identifier: Any) -> str:
        _, dtype, key, *_ = identifier
        self.dtypes[key] = dtype
        return str(key)


def load(content: bytes) -> dict[str, np.ndarray]:
    """Returns the arrays of a PyTorch state dict by name, from the zip or the older format."""
    file = io.BytesIO(content)
    if content.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            root = archive.namelist()[0].split("/")[0]
            reader = _Unpickler(archive.open(f"{root}/data.pkl"))
            views = reader.load()
            raw = {key: archive.read(f"{root}/data/{key}") for key in reader.dtypes}
    else:  # before PyTorch 1.6: three header pickles, the tensors, their keys, and then the bytes
        for _ in range(3):
            _Unpickler(file).load()
        reader = _Unpickler(file)
        views = reader.load()
        raw = {
            key: file.read(int.from_bytes(file.read(8), "little") * reader.dtypes[key].itemsize)
            for key in _Unpickler(file).load()
        }
    return {
        name: view.array(np.frombuffer(raw[view.storage], reader.dtypes[view.storage]))
        for name, view in views.items()
    }
