"""Every night is heard of."""

import io
import json
import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import requests

from components.registry import failures
from components.registry.folder import ServingFolder
from pipeline import webhook
from tests import servers
from tests.support import wgan

pytestmark = pytest.mark.fast


@pytest.mark.parametrize("status", [301, 302, 307, 308, 503])
def test_the_body_arrives_after_a_redirect_or_a_refusal(status):
    with servers.webhook(status) as server:
        assert webhook.tell(server.url, {"text": "hello"}) is None
    assert server.told == [{"text": "hello"}]


def test_a_webhook_that_was_not_told_is_a_warning_without_its_address(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with servers.webhook(404, 404, 404) as server:
        assert webhook.tell(server.url, {}) == "The webhook was not told (404)."


@pytest.mark.parametrize(
    ("more", "cause"), [("", "images is empty"), ("trian: {}", "trian is not a setting")]
)
def test_a_run_that_is_refused_is_told(tmp_path, more, cause):
    (tmp_path / "images").mkdir()
    with servers.webhook() as server:
        config = f"name: shop\ndata: {{path: images}}\nwebhook: {server.url}\n{more}"
        (tmp_path / "shop.yaml").write_text(config)
        assert wgan("run", "shop.yaml", cwd=tmp_path).returncode == 2
    (told,) = server.told
    assert (told["event"], told["name"], cause in told["text"]) == ("failed", "shop", True)
    assert not list(tmp_path.glob("wgan-work/serving"))


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "The disk is full"),
        ("os.killpg(0, signal.SIGKILL)", "was killed"),
    ],
)
def test_a_crash_is_told_once_and_recorded(tmp_path, end, cause):
    script = f"""
import os, signal
from components.registry.folder import ServingFolder
from pipeline import failure
from pipeline.frontend.session import Session
with Session("work") as job, failure.reported(failure.Run("shop", "1", None), job.explain) as note:
    note(ServingFolder("serving"))
    {end}
"""
    with servers.webhook() as server:
        options = {"env": os.environ | {"WGAN_WEBHOOK": server.url}, "start_new_session": True}
        # The watcher holds this pipe too, so the call returns once it has ended.
        subprocess.run(
            [sys.executable, "-c", script], cwd=tmp_path, stderr=subprocess.PIPE, **options
        )
    (told,) = server.told
    assert (told["event"], cause in told["error"]) == ("failed", True)
    (recorded,) = failures.recent(ServingFolder(str(tmp_path / "serving")), 5)
    assert cause in recorded.error


def test_a_server_that_asks_for_a_pause_gets_it(monkeypatch):
    monkeypatch.setattr("time.sleep", (pauses := []).append)
    with servers.webhook(429, 503) as server:
        assert webhook.tell(server.url, {}) is None
    assert pauses == [7, 2]


@pytest.mark.parametrize(
    ("url", "text_in"),
    [
        ("https://hooks.slack.com/services/T1/B2/abc", lambda b: b["attachments"][0]["text"]),
        (f"https://discord.com/api/webhooks/123/{'t' * 60}", lambda b: b["content"]),
        ("https://chat.googleapis.com/v1/spaces/A/messages?key=k&token=t", lambda b: b.pop("text")),
        (
            "https://a.b.logic.azure.com:443/workflows/0f/triggers/manual/paths/invoke?sig=s",
            lambda b: b["attachments"][0]["content"]["body"][-1]["text"],
        ),
    ],
    ids=["Slack", "Discord", "Google Chat", "Teams"],
)
def test_each_chat_service_gets_its_own_body_and_no_mention(url, text_in, monkeypatch):
    bodies = []

    def answer(adapter, request, **options):  # in place of the network
        assert urlsplit(request.url).hostname == urlsplit(url).hostname
        bodies.append(json.loads(request.body))
        response = requests.Response()
        response.status_code, response.raw = 200, io.BytesIO(b"ok")
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", answer)
    monkeypatch.setattr(webhook, "_post", None)
    assert webhook.tell(url, webhook.failure("shop", "No <!channel> or @everyone.")) is None
    (body,) = bodies
    text = text_in(body)
    assert text.startswith("shop: The run failed")
    assert not ("<!" in text or "@e" in text or {"event", "name", "error"} & body.keys())
