"""Calls a SavedModel's signature or an ONNX file in one way: named arrays in, and out."""

import os
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from components.generator import saved_models
from trainer.common.errors import InputError

Arrays = Mapping[str, np.ndarray]


class BrokenModel(InputError):
    """Raised for a fault of the model itself, which the gate turns into a verdict."""


class NotFinite(BrokenModel):
    """Raised when a model gives NaN or infinite pixels."""

    def __init__(self, path: str) -> None:
        super().__init__(f"{path} gives NaN or infinite pixels.")


class Input(NamedTuple):
    """The type and shape of one of a model's inputs."""

    dtype: np.dtype
    shape: tuple[int | None, ...]  # None where it is free


def _reason(error: Exception) -> str:
    return (str(error).strip() or repr(error)).splitlines()[0][:200]


class SavedModel:
    """One signature of a TensorFlow SavedModel, called with named arrays."""

    def __init__(self, folder: str, signature: str) -> None:
        try:
            self._folder, self._model = folder, saved_models.load(folder)
        except saved_models.Unsafe as error:
            raise BrokenModel(str(error)) from error
        except Exception as error:  # TensorFlow has many ways to say that a file is damaged
            message = f"{folder} cannot be loaded as a SavedModel: {_reason(error)}"
            raise BrokenModel(message) from error
        self._call = self._model.signatures[self._chosen(signature)]
        self.inputs = {
            name: Input(np.dtype(spec.dtype.as_numpy_dtype), tuple(spec.shape or [None]))
            for name, spec in self._call.structured_input_signature[1].items()
        }

    def _chosen(self, stated: str) -> str:
        names = sorted(self._model.signatures)
        wanted = stated if stated != "auto" else names[0] if len(names) == 1 else "serving_default"
        if not names:
            raise BrokenModel(
                f"{self._folder} has no signature. Save it again with "
                "tf.saved_model.save(model, folder, signatures=function)."
            )
        if wanted not in names:
            raise BrokenModel(
                f"{self._folder} has no signature {wanted}. Set gate.signature to one of "
                f"{', '.join(names)}."
            )
        return wanted

    def __call__(self, feed: Arrays) -> Arrays:
        tensors = {name: tf.constant(values) for name, values in feed.items()}
        try:
            outputs = self._call(**tensors)
        except tf.errors.ResourceExhaustedError:  # the machine's fault
            raise
        except tf.errors.OpError as error:
            if "not finite" in str(error):  # our own export checks before it rounds to bytes
                raise NotFinite(self._folder) from error
            message = f"{self._folder} fails when called ({type(error).__name__})."
            raise BrokenModel(message) from error
        return {name: np.asarray(output) for name, output in outputs.items()}

    def weights_are_finite(self) -> bool:
        return all(np.isfinite(variable.numpy()).all() for variable in self._call.variables)


class Onnx:
    """An ONNX model on the CPU, called with named arrays."""

    def __init__(self, path: str) -> None:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
        import onnxruntime

        onnxruntime.set_default_logger_severity(4)  # its errors are raised as well
        self._path = path
        try:
            self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
            self.metadata: Mapping[str, str] = self._session.get_modelmeta().custom_metadata_map
            self.inputs = {
                one.name: Input(
                    np.dtype(one.type.replace("(float)", "(float32)").removeprefix("tensor(")[:-1]),
                    tuple(size if isinstance(size, int) else None for size in one.shape or [None]),
                )
                for one in self._session.get_inputs()
            }
        except Exception as error:  # its errors share no base class
            raise BrokenModel(f"{path} cannot be loaded as ONNX: {_reason(error)}") from error

    def __call__(self, feed: Arrays) -> Arrays:
        names = [output.name for output in self._session.get_outputs()]
        try:
            outputs = self._session.run(names, feed)
        except Exception as error:
            raise BrokenModel(f"{self._path} fails when called: {_reason(error)}") from error
        return dict(zip(names, map(np.asarray, outputs), strict=True))

    def weights_are_finite(self) -> None:
        """Returns None, since an ONNX model's weights cannot be inspected here."""
