"""What an operator sees of past runs: the rows, the page, the metrics and the alerts on them."""

import datetime
import json
import re
import subprocess

import pytest
import yaml
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families

from components.io.text import now, timestamp
from components.pusher.push import push
from components.registry import failures, history
from components.registry.folder import ServingFolder
from components.report import runs
from components.verdict import Check
from pipeline.serve import app
from pipeline.serve.models import Models
from pipeline.serve.monitor import Monitor
from tests.blessings import make_believe
from tests.support import ROOT, require_tool, run_record, wgan, wgan_json
from trainer.common.names import private


def hours_ago(hours):
    return datetime.datetime.fromisoformat(now()) - datetime.timedelta(hours=hours)


def run_id(hours):
    return f"{hours_ago(hours):%Y%m%d-%H%M%S}-abcdef"


@pytest.fixture
def serving(tmp_path):
    """Pushed three days ago, blocked two days ago, and failed since."""
    serving = ServingFolder(str(tmp_path / "wgan-work/serving/shoes"))
    for hours, distance in ((73, 5), (49, 12)):
        check = Check.at_most("quality", distance, 10, "It is far.", "")
        record = run_record(
            run_id=run_id(hours),
            ended_at=hours_ago(hours - 1).isoformat(),
            checks=[check],
            verdict="blessed" if distance < 10 else "blocked",
            pushed_version=1 if distance < 10 else None,
            grade="rough",
            warnings=["It drifts."],
        )
        history.save(serving, record)
    failures.save(serving, run_id(2), f"{private('Mrs Smith.png')} is <b>broken</b>.")
    return serving


def test_a_failed_run_is_a_row_and_old_verdicts_are_an_error(serving, tmp_path):
    rows = wgan_json("status", "--max-age=49", cwd=tmp_path)["runs"]
    assert [(one["verdict"], one["grade"], one["warning_count"]) for one in rows] == [
        ("blessed", "rough", 1),
        ("blocked", "rough", 1),
        ("failed", None, 0),
    ]
    assert [one["seconds"] for one in rows] == pytest.approx([3600, 3600, 7200], abs=2)
    assert "failed. ‹withheld› is <b>broken</b>." in wgan("status", cwd=tmp_path).stdout
    stale = wgan("status", "--max-age=47", cwd=tmp_path)
    assert (stale.returncode, "for 47 hours" in stale.stderr) == (1, True)


def test_the_page_holds_text_as_text_and_loads_nothing(serving, tmp_path):
    push(make_believe(tmp_path / "model"), serving, 5)
    page = runs.render(serving, str).decode()
    assert "Version 1 is served" in page
    assert ("&lt;b&gt;broken" in page, "Smith" in page) == (True, False)
    assert re.findall(r'<i class="(\w+)" title="\d', page) == ["pushed", "blocked", "failed"]
    assert {source[:5] for source in re.findall(r'src="([^"]*)', page)} == {"data:"}


def test_the_page_replaces_no_other_file(serving, tmp_path):
    (tmp_path / "mine.html").write_text("mine")
    assert wgan("status", "--out=mine.html", cwd=tmp_path).returncode == 2
    assert (tmp_path / "mine.html").read_text() == "mine"


def test_a_margin_falls_to_nothing_at_the_limit_from_either_side():
    most = [runs.margin(Check.at_most("", value, 10, "", "")) for value in (0, 5, 10, 20)]
    least = [runs.margin(Check.at_least("", value, 10, "", "")) for value in (20, 10, 5)]
    assert (most, least) == ([1, 0.5, 0, -0.5], [0.5, 0, -0.5])


def metrics_of(serving):
    (monitor := Monitor(lambda: None)).look_at_runs(serving)
    families = text_string_to_metric_families(monitor.metrics()[0].decode())
    return [one for family in families for one in family.samples]


def test_the_server_tells_the_last_run_from_the_last_success(serving):
    found = {(one.name, *one.labels.values()): one.value for one in metrics_of(serving)}
    ages = [
        timestamp(now()) - found[f"wgan_last_{one}_timestamp_seconds",]
        for one in ("run", "success")
    ]
    assert ages == pytest.approx([0, 48 * 3600], abs=30)
    assert [found["wgan_last_run_outcome", one] for one in ("failed", "blocked")] == [1, 0]
    client = TestClient(app.create(Models(serving)))
    paths = "runs", "runs/9/report.html", "runs/..%2F..%2Fother/report.html"
    assert [client.get(path).status_code for path in paths] == [200, 404, 404]


@pytest.mark.slow
def test_prometheus_fires_the_alerts_on_the_servers_own_series(serving, tmp_path):
    rules = ROOT / "examples/alerts.yaml"
    (group,) = yaml.safe_load(rules.read_text())["groups"]
    summaries = {rule["alert"]: rule["annotations"] for rule in group["rules"]}
    served = {one.name for one in metrics_of(serving)}
    assert set(re.findall(r"wgan_\w+", rules.read_text())) <= served

    def case(series, *firing, at="40h"):
        def expected(name):
            labels = {"outcome": "failed"} if name == "WganLastRunFailed" else {}
            return [{"exp_labels": labels, "exp_annotations": summaries[name]}] * (name in firing)

        return {
            "interval": "1m",
            "input_series": [{"series": k, "values": f"{v}x2500"} for k, v in series.items()],
            "alert_rule_test": [
                {"eval_time": at, "alertname": name, "exp_alerts": expected(name)}
                for name in summaries
            ],
        }

    sound = {
        "wgan_served_version": 1,
        "wgan_last_success_timestamp_seconds": 30 * 3600,
        "wgan_served_model_age_seconds": 20 * 86400,
    }
    cases = [
        case(sound),
        case(sound | {"wgan_last_success_timestamp_seconds": 3600}, "WganRunsHaveStopped"),
        case(sound | {'wgan_last_run_outcome{outcome="failed"}': 1}, "WganLastRunFailed"),
        case(sound | {'wgan_last_run_outcome{outcome="blocked"}': 1}, "WganModelIsStale"),
        case({}, "WganServerIsDown", at="1h"),
    ]
    (tmp_path / "cases.yaml").write_text(json.dumps({"rule_files": [str(rules)], "tests": cases}))
    require_tool("prometheus", "usr/bin/promtool")
    promtool = ROOT / ".tools/prometheus/usr/bin/promtool"
    subprocess.run([promtool, "test", "rules", tmp_path / "cases.yaml"], check=True)
