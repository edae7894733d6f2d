"""gRPC's TensorProtos to arrays and back, under the rules of `protocol`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from pipeline.serve import protocol
from pipeline.serve.protocol import Input, Interface


def inputs(signature: str, protos: Mapping[str, Any], of: Interface) -> dict[str, np.ndarray]:
    return protocol.inputs(signature, protos, of, _array)


def _array(name: str, proto: Any, wanted: Input, of: Interface) -> np.ndarray:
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
    """Pixels go in `tensor_content`: as `int_val`, they take longer to read than to draw."""
    if array.dtype == object:
        proto.CopyFrom(tf.make_tensor_proto(array))
        return
    proto.dtype = tf.as_dtype(array.dtype).as_datatype_enum
    for size in array.shape:
        proto.tensor_shape.dim.add(size=size)
    proto.tensor_content = array.tobytes()
