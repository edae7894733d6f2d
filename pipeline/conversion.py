"""Converts a SavedModel, and holds the result to that model's own images."""

import os
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from components.generator import saved_models
from components.io import model_folder
from trainer.common.description import Labels
from trainer.common.errors import WganError

_OPSET = 17  # onnxruntime has read it since 1.13

Feed = Mapping[str, np.ndarray]
_TOLERANCE = 1  # level of 255
_IMAGES, _BATCH = 64, 16  # at the least, and one of every class


class Format(NamedTuple):
    """Says how to convert a model to one export format, and how to run the result."""

    convert: Callable[[Any, Any], bytes]  # a concrete function, and the model that owns it
    load: Callable[[bytes], Callable[[Feed], np.ndarray]]
    package: str  # the runtime's

    @property
    def runtime(self) -> str:
        return f"{self.package} {version(self.package)}"


def _to_onnx(function: Any, _: Any) -> bytes:
    import tf2onnx

    # Not `from_function`, which takes a loaded function's constants for inputs.
    frozen = convert_variables_to_constants_v2(function, lower_control_flow=False)
    inputs, (output,) = ([one.name for one in some] for some in (frozen.inputs, frozen.outputs))
    model, _ = tf2onnx.convert.from_graph_def(
        frozen.graph.as_graph_def(add_shapes=True),
        input_names=inputs,
        output_names=[output],
        tensors_to_rename={name: name.removesuffix(":0") for name in inputs} | {output: "image"},
        opset=_OPSET,
    )
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "n"
    return bytes(model.SerializeToString())


def _in_onnxruntime(content: bytes) -> Callable[[Feed], np.ndarray]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # or it reports to its makers
    import onnxruntime

    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(["image"], feed)[0]


def _to_tflite(function: Any, model: Any) -> bytes:
    return bytes(tf.lite.TFLiteConverter.from_concrete_functions([function], model).convert())


def _in_litert(content: bytes) -> Callable[[Feed], np.ndarray]:
    from ai_edge_litert.interpreter import Interpreter

    runner = Interpreter(model_content=content).get_signature_runner()
    return lambda feed: runner(**feed)["image"]


FORMATS = {
    "onnx": Format(_to_onnx, _in_onnxruntime, "onnxruntime"),
    "tflite": Format(_to_tflite, _in_litert, "ai-edge-litert"),
}


class Converted(NamedTuple):
    """Holds a converted model, and how its images compared with the SavedModel's."""

    content: bytes
    runtime: str
    compared_images: int
    largest_difference: int


def convert(folder: str, kind: str) -> Converted:
    """Converts a SavedModel to `onnx` or `tflite`, and checks that it draws the same images.

    Raises WganError if it does not run, or if a pixel differs by more than one level of 255.
    """
    model, chosen = saved_models.load(folder), FORMATS[kind]
    served, feeds = model.signatures["from_latent"], _feeds(folder)
    try:
        content = chosen.convert(_plain(model), model)
        run = chosen.load(content)
        drawn = [run(feed) for feed in feeds]
    except Exception as error:  # the converters' and runtimes' errors share no base class
        reason = " ".join(str(error).split())[:300]
        raise WganError(
            f"Nothing was written: this model does not run as {kind} ({type(error).__name__}: "
            f"{reason}). A network of your own may use an op that the format lacks."
        ) from error
    largest = 0
    for feed, images in zip(feeds, drawn, strict=True):
        expected = served(**{name: tf.constant(one) for name, one in feed.items()})["image"].numpy()
        is_alike = (images.dtype, images.shape) == (expected.dtype, expected.shape)
        largest = max(largest, np.abs(images.astype(int) - expected).max() if is_alike else 255)
    if largest > _TOLERANCE:
        raise WganError(
            f"Nothing was written: in {chosen.runtime}, the images differ from the SavedModel's by "
            f"up to {largest} levels of 255."
        )
    return Converted(content, chosen.runtime, sum(map(len, drawn)), int(largest))


def _plain(model: Any) -> Any:
    """The first release saved no `plain`, so its models are converted with their loop."""
    if hasattr(model, "plain"):
        return model.plain.get_concrete_function()
    served = model.signatures["from_latent"]
    specs = served.structured_input_signature[1]
    names = [name for name in ("latent", "label") if name in specs]
    function = tf.function(lambda *inputs: served(**dict(zip(names, inputs, strict=True))))
    return function.get_concrete_function(*(specs[name] for name in names))


def _feeds(folder: str) -> list[dict[str, np.ndarray]]:
    """One image alone, and then batches."""
    description = model_folder.read(folder, model_folder.DESCRIPTION)
    offered = Labels.from_description(description).offered
    count = max(_IMAGES, len(offered))
    shape = count, description["latent_size"]
    latents = np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs: dict[str, np.ndarray] = {"latent": latents}
    if offered:
        inputs["label"] = np.resize(np.array(offered, np.int64), count)
    parts = np.split(np.arange(count), range(1, count, _BATCH))
    return [{name: values[part] for name, values in inputs.items()} for part in parts]
