"""Tells the models that the gate can run from those that must first be exported. Loads neither."""

import contextlib
import posixpath

from components.io import model_folder, storage
from trainer.common.errors import InputError

_FROM_KERAS = (
    "is a Keras file, which may need its author's code to load. Where that code is, export a "
    'SavedModel with keras.models.load_model(FILE).export("generator"), and name that folder.'
)
_FROM_WEIGHTS = (
    "holds only Keras weights. Build the model, load them with model.load_weights(FILE), export a "
    'SavedModel with model.export("generator"), and name that folder.'
)
_TO_ONNX = (
    "Where the model's code is, export it with torch.onnx.export(generator.eval(), (latents,), "
    '"generator.onnx"), and name that file; or write its samples to a folder and name that.'
)
_IN_A_VERSION = ((), ("model.onnx",), ("model.savedmodel",))  # TF Serving's layout, and Triton's
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".ckpt", ".joblib")
_ADVICE = {
    **dict.fromkeys(_PICKLES, f"is a pickle or a checkpoint, which could run code. {_TO_ONNX}"),
    ".safetensors": f"holds weights but no network. {_TO_ONNX}",
    ".keras": _FROM_KERAS,
    ".tflite": "is a TFLite model. Name the SavedModel that it was converted from.",
    ".pb": f"is only a graph. Name a SavedModel's folder, which holds {model_folder.GRAPH}.",
}


def is_onnx(path: str) -> bool:
    return path.lower().endswith(".onnx") and storage.is_file(path)


def is_runnable(path: str) -> bool:
    """Returns whether the path is a SavedModel's folder or an ONNX file."""
    return model_folder.is_whole(path) or is_onnx(path)


def highest_version(path: str) -> str | None:
    """Returns the model in a base path's highest numbered folder, which a server would load."""
    numbers = sorted(filter(str.isdecimal, storage.children(path)), key=int, reverse=True)
    for number in numbers[:2]:  # no more, since they may be a thousand class folders
        places = (storage.join(path, number, *inner) for inner in _IN_A_VERSION)
        if model := next(filter(is_runnable, places), None):
            if number != numbers[0]:
                raise InputError(
                    f"{storage.join(path, numbers[0])} is the highest version, but holds no whole "
                    f"model. Name another, such as {model}."
                )
            return model
    return None


def refuse_unexported(path: str) -> None:
    """Raises, with advice on exporting it, for a checkpoint or a model that the gate cannot run."""
    suffix = posixpath.splitext(path.lower())[1]
    if storage.is_file(path):
        advice = _of_hdf5(path) if suffix in (".h5", ".hdf5") else _ADVICE.get(suffix)
        if advice:
            raise InputError(f"{path} {advice}")


def _of_hdf5(path: str) -> str | None:
    """None for one that is not Keras's, since images come in HDF5 too."""
    import h5py

    with contextlib.suppress(OSError), storage.open_binary(path) as raw, h5py.File(raw) as file:
        if "model_config" in file.attrs:
            return _FROM_KERAS
        if "layer_names" in file.attrs or {"layers", "vars"} <= set(file):
            return _FROM_WEIGHTS
    return None
