"""TensorFlow Serving's gRPC services: Predict, GetModelMetadata and GetModelStatus."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import grpc
import numpy as np
import tensorflow as tf
from google.protobuf import struct_pb2
from tensorflow_serving.apis import (
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_service_pb2_grpc,
)

from pipeline.serve import protocol
from pipeline.serve.models import Model, Models, NotServed
from pipeline.serve.monitor import Exchange, Monitor
from pipeline.serve.protocol import InputSpec, Interface
from trainer.common.errors import InputError

Answer = Callable[[Any, Any, Model, Exchange], Any]
_CODES = {
    protocol.UnknownSignature: "FAILED_PRECONDITION",
    InputError: "INVALID_ARGUMENT",
    NotServed: "NOT_FOUND",
}


def _method(route: str) -> Callable[[Answer], Any]:
    """Finds the model, counts the request, and turns a refusal into its status."""

    def decorate(answer: Answer) -> Any:
        @functools.wraps(answer)
        def call(self: "_Services", request: Any, context: grpc.ServicerContext) -> Any:
            exchange = Exchange("grpc", context.peer(), answer.__name__, route, "UNKNOWN")
            with self.monitor.watching(exchange):
                try:
                    model = self.named(request.model_spec)
                    exchange.version = model.version
                    response = answer(self, request, model, exchange)
                except (InputError, NotServed) as error:
                    exchange.code = next(c for kind, c in _CODES.items() if isinstance(error, kind))
                    # It travels as a header, and a client drops one of over 8 KB.
                    context.abort(grpc.StatusCode[exchange.code], str(error)[:500])
                exchange.code = "OK"
                return response

        return call

    return decorate


class _Services(
    prediction_service_pb2_grpc.PredictionServiceServicer,
    model_service_pb2_grpc.ModelServiceServicer,
):
    def __init__(self, models: Models, monitor: Monitor) -> None:
        self.models, self.monitor = models, monitor

    def named(self, spec: Any) -> Model:
        if spec.version_label:
            raise InputError("Versions have no labels here. Give a version's number, or none.")
        return self.models.named(
            spec.name, spec.version.value if spec.HasField("version") else None
        )

    def _spec(self, model: Model, **more: str) -> dict[str, Any]:
        return {"name": self.models.name, "version": {"value": model.version}, **more}

    @_method("predict")
    def Predict(self, request: Any, model: Model, exchange: Exchange) -> Any:
        name = protocol.signature(request.model_spec.signature_name, model.interface)
        outputs = model.predict(name, inputs(name, request.inputs, model.interface))
        if set(request.output_filter) - set(outputs):
            raise InputError(f"output_filter may hold only {', '.join(outputs)}.")
        response = predict_pb2.PredictResponse(model_spec=self._spec(model, signature_name=name))
        for key, array in outputs.items():
            fill(response.outputs[key], array)
            exchange.images = len(array)
        return response

    @_method("metadata")
    def GetModelMetadata(self, request: Any, model: Model, _: Exchange) -> Any:
        labels = struct_pb2.ListValue()
        labels.extend(model.classes.listed)
        signatures = get_model_metadata_pb2.SignatureDefMap(signature_def=model.signature_defs)
        fields = {"signature_def": signatures, "labels": labels}
        if not request.metadata_field or set(request.metadata_field) - set(fields):
            raise InputError("metadata_field must hold signature_def, labels or both.")
        response = get_model_metadata_pb2.GetModelMetadataResponse(model_spec=self._spec(model))
        for name in request.metadata_field:
            response.metadata[name].Pack(fields[name])
        return response

    @_method("status")
    def GetModelStatus(self, request: Any, model: Model, _: Exchange) -> Any:
        is_one = request.model_spec.HasField("version")
        numbers = [model.version] if is_one else reversed(self.models.versions)
        states = [{"version": number, "state": "AVAILABLE", "status": {}} for number in numbers]
        return get_model_status_pb2.GetModelStatusResponse(model_version_status=states)


def add(server: grpc.Server, models: Models, monitor: Monitor) -> None:
    """Registers the prediction and model services on a gRPC server."""
    services = _Services(models, monitor)
    prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(services, server)
    model_service_pb2_grpc.add_ModelServiceServicer_to_server(services, server)


def inputs(signature: str, protos: Mapping[str, Any], of: Interface) -> dict[str, np.ndarray]:
    """Checks a request's TensorProtos against the signature, and returns them as arrays."""
    return protocol.inputs(signature, protos, of, _array)


def _array(name: str, proto: Any, wanted: InputSpec, of: Interface) -> np.ndarray:
    # The shape comes first: one value may stand for a tensor of any size.
    shape = tuple(dimension.size for dimension in proto.tensor_shape.dim)
    protocol.require_count(name, shape[0] if shape else 0, of)
    is_named = name == "label" and proto.dtype == tf.string.as_datatype_enum
    is_typed = proto.dtype == tf.as_dtype(wanted.dtype).as_datatype_enum
    if shape[1:] == wanted.shape and (is_named or is_typed):
        try:
            array = tf.make_ndarray(proto)
            if is_named:
                names = [one.decode() for one in array]
                return np.array(protocol.label_numbers(names, of), wanted.dtype)
            if np.isfinite(array).all():
                return np.asarray(array)
        except (ValueError, TypeError, AttributeError):  # more or other values than it declares
            pass
    raise protocol.misfit(name, wanted)


def fill(proto: Any, array: np.ndarray) -> None:
    """Writes an array into a TensorProto.

    Pixels go in `tensor_content`: as `int_val`, they take longer to read than to draw.
    """
    if array.dtype == object:
        proto.CopyFrom(tf.make_tensor_proto(array))
        return
    proto.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    proto.tensor_content = array.tobytes()
