"""Tells a chat service, or any other listener, how a run went and what a person decided."""

import json
import logging
import os
import re
import urllib.request
from typing import Any

import tenacity

from components.io import privacy
from components.registry.results import Promotion, Rejection, Rollback
from components.results import RunRecord
from pipeline.config import reading
from trainer.common import progress

VARIABLE = "WGAN_WEBHOOK"
_TOLD = (
    "run_id", "kubeflow_run", "verdict", "grade", "pushed_version", "model", "report", "checks",
    "warnings",
)  # fmt: skip
_TIMEOUT_SECONDS = 10
_LONGEST_PAUSE_SECONDS = 60
# Slack, Discord, Google Chat and Teams, each of which wants a body of its own.
_CHAT = re.compile(
    r"https://(hooks\.slack\.com/services|discord(app)?\.com/api/webhooks|chat\.googleapis\.com"
    r"|[\w.-]+\.(logic\.azure|api\.powerplatform)\.com(:443)?)/"
)


def event(kind: str, name: str, sentence: str, **fields: Any) -> dict[str, Any]:
    """Returns a webhook's payload: the kind of event, a line of text, and further fields."""
    return {"event": kind, "text": f"{name}: {sentence}", "name": name, **fields}


def verdict(record: RunRecord) -> dict[str, Any]:
    """Returns the payload that announces a run's verdict."""
    sentences = [record.headline, *(check.message for check in record.failed)]
    if record.staged:
        sentences.append(f"`wgan promote {record.staged}` serves it.")
    told = {key: value for key, value in record.to_dict().items() if key in _TOLD}
    told |= {"metrics": figures(record) | {"extractor": record.metrics.extractor}}
    name = record.config["name"]
    return event("verdict", name, " ".join(sentences), staged=record.staged, **told)


def failure(name: str, cause: str, **fields: Any) -> dict[str, Any]:
    """Returns the payload that announces a failed run."""
    return event("failed", name, f"The run failed. {cause}", error=cause, **fields)


def figures(record: RunRecord) -> dict[str, Any]:
    """Returns those of the run's metrics that are plain numbers."""
    return {k: v for k, v in record.metrics.to_dict().items() if isinstance(v, int | float)}


def tell(url: str | None, told: dict[str, Any]) -> str | None:
    """Posts the payload to `url`, or else to WGAN_WEBHOOK, and returns a warning if that fails.

    A failure changes no verdict and no decision.
    """
    try:
        if url := url or os.environ.get(VARIABLE):
            _send(url, privacy.without_names(told))
    except Exception as error:  # its message may quote the address, which is a secret
        warning = f"The webhook was not told ({getattr(error, 'code', type(error).__name__)})."
        progress.warn(warning)
        return warning
    return None


def _send(url: str, told: dict[str, Any]) -> None:
    if _CHAT.match(url):
        _chat(url, told["text"])
    else:
        _post(url, json.dumps(told).encode())


def _pause(state: tenacity.RetryCallState) -> float:
    """What the server asks for, within reason."""
    error = state.outcome.exception() if state.outcome else None
    asked = getattr(error, "headers", {}).get("Retry-After", "")
    return min(int(asked), _LONGEST_PAUSE_SECONDS) if asked.isdecimal() else state.attempt_number


_patiently = tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=_pause, reraise=True)


class NotDelivered(Exception):
    """Signals that a chat message was not sent. Apprise does not say why."""


@_patiently
def _chat(url: str, text: str) -> None:
    import apprise  # which takes a second

    logging.getLogger(apprise.LOGGER_NAME).disabled = True  # it quotes addresses
    # A class may be named like a mention or a link. A space of no width leaves it as text.
    text = re.sub(r"[<@\]]", "\\g<0>\u200b", text)
    service = apprise.Apprise(url, apprise.AppriseAsset(app_id="wgan-pipeline", image_url_mask=""))
    if not service.notify(text, body_format=apprise.NotifyFormat.TEXT):
        raise NotDelivered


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


@_patiently
def _post(url: str, body: bytes) -> None:
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    urllib.request.build_opener(_PostAgain).open(request, timeout=_TIMEOUT_SECONDS).close()


def tell_of_decision(
    kind: str, name: str, decision: Promotion | Rejection | Rollback, config: reading.Source | None
) -> None:
    """Posts a promotion, rejection or rollback to the config's webhook, or else WGAN_WEBHOOK."""
    told = event(kind, name, decision.headline, **decision.to_dict())
    tell(reading.load(config).webhook if config else None, told)
