"""Images per second and latency of `wgan serve`, beside calling the SavedModel directly.

python -m benchmarks.serving [WORKDIR]    # after `wgan demo`
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np
import requests
import tensorflow as tf

from benchmarks.common import print_header, print_row
from pipeline.local import served
from pipeline.local.workdir import Workdir

SECONDS = 3


def timed(name: str, count: int, call: Callable[[list[int]], object]) -> None:
    seeds, times = list(range(count)), []
    call(seeds)
    while sum(times) < SECONDS:
        started = time.perf_counter()
        call(seeds)
        times.append(time.perf_counter() - started)
    latencies = (f"{1000 * one:.1f}" for one in np.quantile(times, [0.5, 0.99]))
    print_row([name, count, f"{count / np.mean(times):,.0f}", *latencies])


def main(workdir: str = "wgan-work") -> None:
    model = tf.saved_model.load(
        served.model(served.serving_folder(Workdir.at(workdir), None, None))
    )
    command = [
        sys.executable,
        "-m",
        "pipeline.cli",
        "serve",
        "--port=0",
        "--json",
        "--workdir",
        workdir,
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server, requests.Session() as session:
        try:
            url = "{url}/v1/models/{name}:predict".format(**json.loads(server.stdout.readline()))

            def directly(seeds: list[int]) -> object:
                return model.signatures["serving_default"](seed=tf.constant(seeds, tf.int64))

            def over_rest(signature: str) -> Callable[[list[int]], object]:
                return lambda seeds: session.post(
                    url, json={"signature_name": signature, "inputs": seeds}
                ).json()["outputs"]

            print_header(
                ["call", "images a call", "images a second", "median ms", "99th percentile"]
            )
            for count in (1, 64):
                timed("the SavedModel", count, directly)
                timed("REST, pixels", count, over_rest("serving_default"))
                timed("REST, PNGs", count, over_rest("png"))
        finally:
            server.terminate()


if __name__ == "__main__":
    main(*sys.argv[1:])
