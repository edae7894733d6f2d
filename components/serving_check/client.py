"""Uses a model as a server would, and writes down what it saw.

It runs as a script in a process of its own, and must import nothing of this project.
"""

import gc
import json
import sys
import time
from typing import Any

import numpy as np
import tensorflow as tf

_TIMED_REQUESTS = 30


def describe(tensors: dict[str, Any]) -> dict[str, str]:
    """Returns each tensor's type and shape as text, such as `uint8[n, 28, 28, 1]`."""
    return {
        name: f"{tensor.dtype.name}[{', '.join(['n', *map(str, tensor.shape[1:])])}]"
        for name, tensor in sorted(tensors.items())
    }


def interface(model: Any) -> dict[str, Any]:
    """Returns the inputs and outputs of each of the model's signatures."""
    return {
        name: {
            "inputs": describe(call.structured_input_signature[1]),
            "outputs": describe(call.structured_outputs),
        }
        for name, call in model.signatures.items()
    }


def request(call: Any, rows: np.ndarray, labels: np.ndarray) -> dict[str, tf.Tensor]:
    """Builds a signature's inputs for these rows. The same row always gives the same inputs."""
    inputs = {}
    for name, spec in call.structured_input_signature[1].items():
        if name == "latent":
            values = np.stack(
                [np.random.default_rng(row).normal(size=spec.shape[1]) for row in rows]
            )
        else:
            values = labels[rows] if name == "label" else rows
        inputs[name] = tf.constant(values, spec.dtype)
    return inputs


def images(call: Any, inputs: dict[str, tf.Tensor]) -> np.ndarray:
    """Calls a signature, and returns its images, decoding any PNGs."""
    (output,) = call(**inputs).values()
    if output.dtype == tf.string:
        return np.stack([tf.io.decode_png(content) for content in output])
    return np.asarray(output)


def latency_ms(call: Any, inputs: dict[str, tf.Tensor]) -> float:
    """Returns the median time of a request, in milliseconds."""
    times = []
    for _ in range(_TIMED_REQUESTS):
        started = time.perf_counter()
        images(call, inputs)
        times.append(time.perf_counter() - started)
    return 1000 * float(np.median(times))


def main(folder: str) -> None:
    """Tries the model that `task.json` names, and writes `images.npz` and `seen.json` beside it."""
    with open(f"{folder}/task.json") as file:
        task = json.load(file)
    model, labels = tf.saved_model.load(task["candidate"]), np.array(task["labels"])
    rows, arrays = np.arange(len(labels)), {}
    for name, call in model.signatures.items():
        arrays[f"{name}.together"] = images(call, request(call, rows, labels))
        alone = [images(call, request(call, row[None], labels)) for row in rows]
        arrays[f"{name}.alone"] = np.concatenate(alone)
    default = model.signatures["serving_default"]
    seen = {
        "interface": interface(model),
        "latency_ms": latency_ms(default, request(default, rows[:1], labels)),
    }
    try:
        seen["served_interface"] = task["served"] and interface(tf.saved_model.load(task["served"]))
    except Exception:  # a model that does not load has no clients to break
        seen["served_interface"] = None
    np.savez(f"{folder}/images.npz", **arrays)  # type: ignore[arg-type, unused-ignore]
    with open(f"{folder}/seen.json", "w") as file:
        json.dump(seen, file)


if __name__ == "__main__":
    gc.freeze()  # or the collector walks all of TensorFlow's objects again and again
    try:
        main(sys.argv[1])
    except Exception as error:
        print(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")
        sys.exit(1)
