"""Every night is heard of."""

import os
import subprocess
import sys

import pytest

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


@pytest.mark.parametrize(
    ("end", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "The disk is full"),
        ("os.killpg(0, signal.SIGKILL)", "was killed"),
    ],
)
def test_a_crash_is_told_once(tmp_path, end, cause):
    script = f"""
import os, signal
from pipeline import webhook
from pipeline.cli.session import Session
with Session("work") as job, webhook.told_of_failure(None, "shop", "1", job.explain):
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
