"""Each format's converter and its runtime."""

import os
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

_OPSET = 17  # onnxruntime has read it since 1.13

Feed = Mapping[str, np.ndarray]


class Format(NamedTuple):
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
