"""`wgan serve` beside calling the SavedModel directly, and the memory that `wgan sample` takes.

python -m benchmarks.serving [WORKDIR]    # after `wgan demo`
"""

import contextlib
import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator

import grpc
import numpy as np
import psutil
import requests
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

from benchmarks.common import print_header, print_row
from pipeline.model_choice import find_serving_folder, served_model
from trainer.export import latent_of_seed

ROUNDS, SAMPLE_COUNTS = 60, (1_000, 100_000)
DIRECT = "the SavedModel"
WGAN = [sys.executable, "-m", "wgan"]

Calls = dict[str, Callable[[np.ndarray], object]]


def direct_calls(folder: str) -> Calls:
    model = tf.saved_model.load(folder)
    size = model.plain.input_signature[0].shape[1]
    scattered = np.random.default_rng(0).integers(0, 2**62, 64)

    def draw(seeds: np.ndarray) -> np.ndarray:
        return model.signatures["serving_default"](seed=tf.constant(seeds))["image"].numpy()

    @tf.function(autograph=False, input_signature=[tf.TensorSpec([None], tf.int64)])
    def singly(seeds: tf.Tensor) -> tf.Tensor:
        return tf.map_fn(
            lambda seed: model.plain(latent_of_seed(seed, size)[None])["image"][0],
            seeds,
            fn_output_signature=tf.uint8,
        )

    return {
        DIRECT: draw,
        "the same, random seeds": lambda seeds: draw(scattered[seeds]),
        "its generator, an image at a time": lambda seeds: singly(seeds).numpy(),
    }


@contextlib.contextmanager
def served_calls(workdir: str) -> Iterator[Calls]:
    command = [*WGAN, "serve", "--port=0", "--grpc-port=0", "--json", "--workdir", workdir]
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        stack.callback(server.terminate)
        assert server.stdout
        started = json.loads(server.stdout.readline())
        url = "{url}/v1/models/{name}:predict".format(**started)
        session = stack.enter_context(requests.Session())
        channel = stack.enter_context(grpc.insecure_channel(started["grpc"]))
        stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)

        def over_grpc(seeds: np.ndarray) -> np.ndarray:
            request = predict_pb2.PredictRequest(
                model_spec={"name": started["name"]}, inputs={"seed": tf.make_tensor_proto(seeds)}
            )
            return tf.make_ndarray(stub.Predict(request).outputs["image"])

        def over_rest(signature: str) -> Callable[[np.ndarray], object]:
            return lambda seeds: session.post(
                url, json={"signature_name": signature, "inputs": seeds.tolist()}
            ).json()["outputs"]

        yield {
            "gRPC, pixels": over_grpc,
            "REST, pixels": over_rest("serving_default"),
            "REST, PNGs": over_rest("png"),
        }


def compare(calls: Calls, count: int) -> None:
    """The calls take turns in any order, so that a drifting machine leaves the ratios true."""
    seeds = np.arange(count)
    times: dict[str, list[float]] = {name: [] for name in calls}
    chance = random.Random(0)
    for _ in range(ROUNDS):
        for name, call in chance.sample([*calls.items()], len(calls)):
            call(seeds)  # a client that keeps calling finds the caches warm
            started = time.perf_counter()
            call(seeds)
            times[name].append(time.perf_counter() - started)
    for name, own in times.items():
        median, share = np.median(own), np.median(np.divide(times[DIRECT], own))
        print_row([name, count, f"{count / median:,.0f}", f"{1000 * median:.1f}", f"{share:.2f}"])


def sample(workdir: str, count: int) -> None:
    with tempfile.TemporaryDirectory() as out:
        command = [*WGAN, "sample", f"-n{count}", "--out", out, "--workdir", workdir]
        process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
        while process.poll() is None:  # the kernel's own peak would count this process's memory
            with contextlib.suppress(psutil.NoSuchProcess):
                peak, used = max(peak, process.memory_info().rss), process.cpu_times()
            time.sleep(0.05)
        assert process.returncode == 0
    print_row([f"{count:,}", f"{used.user + used.system:.0f}", f"{peak / 1e6:.0f}"])


def main(workdir: str = "wgan-work") -> None:
    folder = served_model(find_serving_folder(workdir, None, None))
    with served_calls(workdir) as through_the_server:
        calls = direct_calls(folder) | through_the_server
        print_header(["call", "images a call", "images a second", "median ms", "relative rate"])
        for count in (1, 64):
            compare(calls, count)
    print()
    print_header(["samples", "CPU seconds", "peak MB"])
    for count in SAMPLE_COUNTS:
        sample(workdir, count)


if __name__ == "__main__":
    main(*sys.argv[1:])
