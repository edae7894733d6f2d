"""What operators see of the requests: Prometheus metrics, and an access log."""

import contextlib
import datetime
import json
import math
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import IO

import prometheus_client as prometheus

from components.io.text import timestamp
from components.registry import failures, history, status
from components.registry.folder import ServingFolder
from components.registry.results import OUTCOMES, PastRun
from trainer.common.errors import InputError

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_OF_RUNS = {
    "last_run_timestamp_seconds": "When the last run ended, or 0.",
    "last_success_timestamp_seconds": "When a run last reached a verdict, or 0.",
    "served_model_age_seconds": "Since the served version was pushed.",
    "served_model_distance": "Its Fréchet distance, as the gate measured it.",
}


@dataclass
class Exchange:
    """Describes one request for the metrics and the access log. Its handler fills it in."""

    protocol: str
    client: str
    target: str
    route: str = "other"  # one of a few names, as every value makes a series of its own
    code: str = ""
    version: int | None = None
    images: int = 0


@contextlib.contextmanager
def access_log(path: str | None, standard_output: IO[str]) -> Iterator[IO[str] | None]:
    """Yields the stream for the access log: a file, standard output for `-`, or None."""
    if path is None or path == "-":
        yield standard_output if path else None
        return
    try:
        file = open(path, "a")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"--access-log {path} cannot be written: {error.strerror}.") from error
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):  # lines that a full disk refused
            file.close()


class Monitor:
    """Keeps the Prometheus metrics of requests and runs, and writes the access log."""

    def __init__(self, version: Callable[[], int | None], log: IO[str] | None = None) -> None:
        self._log, self._writing = log, threading.Lock()
        self._registry = registry = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=registry)
        by_route = ["protocol", "route"]
        self._requests = prometheus.Counter(
            "wgan_requests", "Requests answered.", [*by_route, "code"], registry=registry
        )
        self._seconds = prometheus.Histogram(
            "wgan_request_seconds", "Time to answer.", by_route, buckets=_SECONDS, registry=registry
        )
        self._images = prometheus.Counter(
            "wgan_images", "Images served.", ["protocol"], registry=registry
        )
        self._lost = prometheus.Counter(
            "wgan_access_log_errors", "Lines that could not be written.", registry=registry
        )
        served = prometheus.Gauge("wgan_served_version", "0 if there is none.", registry=registry)
        served.set_function(lambda: version() or 0)
        self._runs_seen: object = None
        self._last_run, self._last_success, self._age, self._distance = (
            prometheus.Gauge(f"wgan_{name}", meaning, registry=registry)
            for name, meaning in _OF_RUNS.items()
        )
        self._outcome = prometheus.Gauge(
            "wgan_last_run_outcome", "1 for how it ended.", ["outcome"], registry=registry
        )

    def look_at_runs(self, serving: ServingFolder) -> None:
        """Updates the gauges of the last runs and the served model from the serving folder.

        It is called outside any request, since a store may be slow.
        """
        seen = history.run_ids(serving)[-1:], failures.run_ids(serving)[-1:], serving.numbers()
        if seen == self._runs_seen:
            return
        last = next((PastRun(**one) for one in status.last_runs(serving, 1, {})), None)
        for gauge, run in (
            (self._last_run, last),
            (self._last_success, status.last_with_verdict(serving)),
        ):
            gauge.set(timestamp(run.time) if run and run.time else 0)
        for kind in OUTCOMES:
            self._outcome.labels(kind).set(bool(last and last.kind == kind))
        version = serving.version(serving.served() or 0)
        facts = version.manifest if version else {}
        pushed = timestamp(facts["pushed_at"]) if facts.get("pushed_at") else math.nan
        self._age.set_function(lambda: time.time() - pushed)
        self._distance.set(facts.get("metrics", {}).get("frechet") or math.nan)
        self._runs_seen = seen

    def metrics(self) -> tuple[bytes, str]:
        """Returns the metrics in Prometheus's text format, and their media type."""
        return prometheus.generate_latest(self._registry), "text/plain; version=0.0.4"

    @contextlib.contextmanager
    def watching(self, exchange: Exchange) -> Iterator[Exchange]:
        started = time.perf_counter()
        try:
            yield exchange
        finally:
            seconds = time.perf_counter() - started
            self._requests.labels(exchange.protocol, exchange.route, exchange.code).inc()
            self._seconds.labels(exchange.protocol, exchange.route).observe(seconds)
            self._images.labels(exchange.protocol).inc(exchange.images)
            if self._log:
                self._write(self._log, exchange, seconds)

    def _write(self, log: IO[str], exchange: Exchange, seconds: float) -> None:
        now = datetime.datetime.now(datetime.timezone.utc).isoformat(timespec="milliseconds")
        line = json.dumps({"time": now, **asdict(exchange), "ms": round(1000 * seconds, 1)})
        try:
            with self._writing:
                print(line, file=log, flush=True)
        except OSError:  # a full disk must not cost the request
            self._lost.inc()
