"""TensorFlow Serving's predict: what a request must hold on either protocol, and its JSON form."""

import base64
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from trainer.common.description import Labels
from trainer.common.errors import InputError

MOST_BYTES = 4 << 20
MOST_IMAGES = 1_024
MOST_VALUES = 2**22  # in one answer, which JSON makes about four bytes each


class InputSpec(NamedTuple):
    """Gives the type and the shape of one input of a signature."""

    dtype: str
    shape: tuple[int, ...]  # of one example


@dataclass(frozen=True)
class Interface:
    """Describes what a model accepts: its signatures, its classes and its largest batch."""

    signatures: Mapping[str, Mapping[str, InputSpec]]
    labels: Labels
    most_images: int


@dataclass(frozen=True)
class Prediction:
    """Holds a parsed predict request. `in_rows` is true if it came as `instances`."""

    signature: str
    inputs: dict[str, np.ndarray]
    in_rows: bool


class UnknownSignature(InputError):
    """Signals that a request names a signature that the model lacks.

    Over gRPC, TensorFlow Serving has another status for it than for other bad input.
    """


def gunzipped(body: bytes) -> bytes:
    """Returns a gzipped body unpacked, and refuses one that is invalid or too large."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(body)) as file:
            content = file.read(MOST_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"The request is not valid gzip: {error}") from None
    if len(content) > MOST_BYTES:
        raise InputError(f"A request may unpack to at most {MOST_BYTES >> 20} MiB.")
    return content


def signature(name: object, of: Interface) -> str:
    """Returns the requested signature's name, or the default, and refuses an unknown one."""
    name = name or "serving_default"
    if not isinstance(name, str) or name not in of.signatures:
        raise UnknownSignature(f"signature_name must be one of {', '.join(sorted(of.signatures))}.")
    return name


def inputs(
    name: str,
    columns: Any,
    of: Interface,
    read: Callable[[str, Any, InputSpec, Interface], np.ndarray],
) -> dict[str, np.ndarray]:
    """Checks a request's columns against the signature `name`, and returns them as arrays.

    `read` makes an array of one column.
    """
    wanted = of.signatures[name]
    if not isinstance(columns, Mapping) or set(columns) != set(wanted):
        raise InputError(f"{name} takes the named inputs {', '.join(sorted(wanted))}.")
    arrays = {key: read(key, columns[key], wanted[key], of) for key in wanted}
    if len({len(array) for array in arrays.values()}) > 1:
        raise InputError("Every input must have the same number of values.")
    return arrays


def require_count(name: str, count: int, of: Interface) -> None:
    """Raises InputError unless an input has from one to the most examples allowed."""
    if not 1 <= count <= of.most_images:
        raise InputError(f"{name} must be a list of 1 to {of.most_images:,} examples.")


def label_numbers(labels: list[Any], of: Interface) -> list[Any]:
    """Returns the labels with each class name replaced by its number."""
    return [of.labels.number(one) if isinstance(one, str) else one for one in labels]


def misfit(name: str, wanted: InputSpec) -> InputError:
    """Returns the error for an input of the wrong type or shape."""
    shape = f" in a list of shape {list(wanted.shape)}" if wanted.shape else ""
    other = ", or a class's name" if name == "label" else ""
    return InputError(f"Each {name} must be finite {wanted.dtype}{shape}{other}.")


def parse(body: bytes, of: Interface) -> Prediction:
    """Parses and checks a JSON predict request, in row (`instances`) or column (`inputs`) form."""
    try:
        request = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The request is not valid JSON: {error}") from None
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise InputError("Send a JSON object with either 'instances' or 'inputs'.")
    name = signature(request.get("signature_name"), of)
    wanted, in_rows = of.signatures[name], "instances" in request
    columns = _columns(request["instances"]) if in_rows else request["inputs"]
    if not isinstance(columns, dict) and len(wanted) == 1:
        columns = dict.fromkeys(wanted, columns)
    return Prediction(name, inputs(name, columns, of, _array), in_rows)


def _columns(instances: Any) -> Any:
    if not (isinstance(instances, list) and instances and isinstance(instances[0], dict)):
        return instances
    if not all(isinstance(row, dict) and row.keys() == instances[0].keys() for row in instances):
        raise InputError("Every instance must have the same named inputs.")
    return {name: [row[name] for row in instances] for name in instances[0]}


def _array(name: str, values: Any, wanted: InputSpec, of: Interface) -> np.ndarray:
    require_count(name, len(values) if isinstance(values, list) else 0, of)
    if name == "label":
        values = label_numbers(values, of)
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
    raise misfit(name, wanted)


def answer(outputs: Mapping[str, np.ndarray], in_rows: bool) -> bytes:
    """Returns the outputs as TensorFlow Serving's JSON, in rows or in columns.

    It encodes row by row, since no other thread runs during one call of `json.dumps`.
    """
    columns = {name: [_json(name, row) for row in array] for name, array in outputs.items()}

    def listed(rows: Iterable[str]) -> str:
        return f"[{','.join(rows)}]"

    def named(values: Iterable[str]) -> str:
        pairs = (f"{json.dumps(name)}:{one}" for name, one in zip(columns, values, strict=True))
        return f"{{{','.join(pairs)}}}"

    if len(columns) == 1:
        result = listed(*columns.values())
    elif in_rows:
        result = listed(map(named, zip(*columns.values(), strict=True)))
    else:
        result = named(map(listed, columns.values()))
    return f'{{"{"predictions" if in_rows else "outputs"}":{result}}}'.encode()


def _json(name: str, row: Any) -> str:
    value = {"b64": base64.b64encode(row).decode()} if name.endswith("_bytes") else row.tolist()
    return json.dumps(value, separators=(",", ":"))
