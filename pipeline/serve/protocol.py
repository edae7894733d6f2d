"""TensorFlow Serving's JSON for predict: requests to arrays, and arrays to answers."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trainer.errors import InputError


class Input(NamedTuple):
    dtype: str
    shape: tuple[int, ...]  # of one example


@dataclass(frozen=True)
class Prediction:
    signature: str
    inputs: dict[str, np.ndarray]
    in_rows: bool


def parse(body: bytes, signatures: Mapping[str, Mapping[str, Input]], most: int) -> Prediction:
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON: {error}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("Send a JSON object with either 'instances' or 'inputs'.")
    name = request.get("signature_name") or "serving_default"
    if not isinstance(name, str) or name not in signatures:
        raise InputError(f"signature_name must be one of {', '.join(sorted(signatures))}.")

    wanted, in_rows = signatures[name], "instances" in request
    columns = _columns(request["instances"]) if in_rows else request["inputs"]
    if not isinstance(columns, dict) and len(wanted) == 1:
        columns = dict.fromkeys(wanted, columns)
    if not isinstance(columns, dict) or set(columns) != set(wanted):
        raise InputError(f"{name} takes the named inputs {', '.join(sorted(wanted))}.")
    inputs = {key: _array(key, columns[key], wanted[key], most) for key in wanted}
    if len({len(array) for array in inputs.values()}) > 1:
        raise InputError("Every input must have the same number of values.")
    return Prediction(name, inputs, in_rows)


def _columns(instances: Any) -> Any:
    if not (isinstance(instances, list) and instances and isinstance(instances[0], dict)):
        return instances
    if not all(isinstance(row, dict) and row.keys() == instances[0].keys() for row in instances):
        raise InputError("Every instance must have the same named inputs.")
    return {name: [row[name] for row in instances] for name in instances[0]}


def _array(name: str, values: Any, wanted: Input, most: int) -> np.ndarray:
    if not isinstance(values, list) or not 1 <= len(values) <= most:
        raise InputError(f"{name} must be a list of 1 to {most:,} examples.")
    whole = np.issubdtype(wanted.dtype, np.integer)
    try:
        cells = np.array(values, object)
        if cells.shape[1:] == wanted.shape and all(
            type(cell) is int or (type(cell) is float and not whole) for cell in cells.flat
        ):
            with np.errstate(over="ignore"):
                array = cells.astype(wanted.dtype)
            if np.isfinite(array).all():
                return array
    except (ValueError, OverflowError):
        pass
    shape = f" in a list of shape {list(wanted.shape)}" if wanted.shape else ""
    raise InputError(f"Each {name} must be finite {wanted.dtype}{shape}.")


def answer(outputs: Mapping[str, np.ndarray], in_rows: bool) -> bytes:
    columns = {name: _values(name, array) for name, array in outputs.items()}
    result: Any = columns
    if len(columns) == 1:
        (result,) = columns.values()
    elif in_rows:
        result = [
            dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
        ]
    key = "predictions" if in_rows else "outputs"
    return json.dumps({key: result}, separators=(",", ":")).encode()


def _values(name: str, array: np.ndarray) -> list[Any]:
    if name.endswith("_bytes"):
        return [{"b64": base64.b64encode(content).decode()} for content in array]
    return list(array.tolist())
