"""A team's nights under `serving.approval`, as cron would run them."""

import shutil
from pathlib import Path

import pytest

from tests import nights, servers
from tests.support import fashion, write_images

pytestmark = pytest.mark.slow


def test_a_model_is_staged_told_of_promoted_and_the_next_rejected(tmp_path):
    write_images(tmp_path / "images", fashion()[0][:300])

    def wgan(*arguments):
        return nights.wgan_json(*arguments, cwd=tmp_path)

    def night(*settings):
        return wgan("run", "shop.yaml", *settings)

    with servers.webhook() as webhook:
        config = nights.TINY.replace("keep: 2", "approval: true, path: serving")
        (tmp_path / "shop.yaml").write_text(f"{config}webhook: {webhook.url}")
        first = night()
        assert (first["staged"], first["pushed_version"]) == (first["run_id"], None)
        assert webhook.told[-1]["staged"] == first["run_id"]
        assert f"wgan promote {first['run_id']}" in webhook.told[-1]["text"]
        quiet = night()
        assert (quiet["unchanged"], quiet["staged"]) == (True, None)
        assert "waits for approval" in webhook.told[-1]["text"]

        (waiting,) = wgan("status", "--config=shop.yaml")["staged"]
        assert first["run_id"] in Path(waiting["report"]).read_text()
        shutil.move(tmp_path / "wgan-work", tmp_path / "away")
        assert wgan("promote", "--config=shop.yaml")["pushed_version"] == 1
        shutil.move(tmp_path / "away", tmp_path / "wgan-work")
        assert "nothing has changed, and version 1" in night()["why_not_pushed"]

        assert night("--set=train.seed=1")["baseline_version"] == 1
        wgan("reject", "--config=shop.yaml", "--reason=blurred")
        again = night("--set=train.seed=1")
        assert (again["unchanged"], "(blurred)" in again["why_not_pushed"]) == (True, True)
