"""Tells a chat service, or any other listener, how a run went and what a person decided."""

import contextlib
import json
import os
import subprocess
import sys
import urllib.request
from collections.abc import Callable, Iterator
from typing import Any

import tenacity

from components.io import privacy
from components.results import RunRecord
from trainer.common import progress
from trainer.common.errors import WganError

VARIABLE = "WGAN_WEBHOOK"
_TOLD = (
    "run_id", "kubeflow_run", "verdict", "grade", "pushed_version", "model", "report", "checks",
    "warnings",
)  # fmt: skip
_TIMEOUT_SECONDS = 10
_KILLED = "Its process was killed, as when memory runs out. The log is in the work folder."


def event(kind: str, name: str, sentence: str, **fields: Any) -> dict[str, Any]:
    return {"event": kind, "text": f"{name}: {sentence}", "name": name, **fields}


def verdict(record: RunRecord) -> dict[str, Any]:
    sentences = [record.headline, *(check.message for check in record.failed)]
    if record.staged:
        sentences.append(f"`wgan promote {record.staged}` serves it.")
    told = {key: value for key, value in record.to_dict().items() if key in _TOLD}
    told |= {"metrics": figures(record) | {"extractor": record.metrics.extractor}}
    name = record.config["name"]
    return event("verdict", name, " ".join(sentences), staged=record.staged, **told)


def failure(name: str, cause: str, **fields: Any) -> dict[str, Any]:
    return event("failed", name, f"The run failed. {cause}", error=cause, **fields)


def figures(record: RunRecord) -> dict[str, Any]:
    return {k: v for k, v in record.metrics.to_dict().items() if isinstance(v, int | float)}


def tell(url: str | None, told: dict[str, Any]) -> str | None:
    """Returns a warning if it could not. That changes no verdict and no decision."""
    try:
        if url := url or os.environ.get(VARIABLE):
            _post(url, json.dumps(privacy.without_names(told)).encode())
    except Exception as error:  # its message may quote the address, which is a secret
        warning = f"The webhook was not told ({getattr(error, 'code', type(error).__name__)})."
        progress.warn(warning)
        return warning
    return None


@contextlib.contextmanager
def told_of_failure(
    url: str | None, name: str, run_id: str, explain: Callable[[BaseException], WganError]
) -> Iterator[None]:
    """Also of one that ends this process at once, which another process then sees and tells."""
    with _watched(url, failure(name, _KILLED, run_id=run_id)):
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            explained = explain(error)
            tell(url, failure(name, str(explained), run_id=run_id))
            raise explained from None


@contextlib.contextmanager
def _watched(url: str | None, told: dict[str, Any]) -> Iterator[None]:
    if not (url or os.environ.get(VARIABLE)):
        yield
        return
    # The address goes through the pipe, since anyone can read a process's arguments.
    start = "import sys; sys.path[:] = sys.argv[1:]; from pipeline import webhook; webhook.watch()"
    with subprocess.Popen(
        [sys.executable, "-c", start, *sys.path],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
        start_new_session=True,  # out of reach of a signal to the run's whole group
    ) as watcher:
        print(json.dumps([url, told]), file=watcher.stdin, flush=True)
        try:
            yield
        finally:
            watcher.communicate("ended")


def watch() -> None:
    url, told = json.loads(sys.stdin.readline())
    if not sys.stdin.read():
        tell(url, told)


class _PostAgain(urllib.request.HTTPRedirectHandler):
    """urllib follows a redirect with a GET, which drops the body."""

    http_error_308 = urllib.request.HTTPRedirectHandler.http_error_302  # as from Python 3.11

    def redirect_request(self, *details: Any) -> urllib.request.Request | None:
        request, _, code, _, _, url = details
        if code == 303:  # it has taken the body, and points to its answer
            return super().redirect_request(*details)
        if request.type == "https" and not url.startswith("https:"):
            return None
        return urllib.request.Request(url, request.data, request.headers)


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_exponential(), reraise=True)
def _post(url: str, body: bytes) -> None:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.build_opener(_PostAgain).open(request, timeout=_TIMEOUT_SECONDS).close()
