"""The real KFP client, against a stand-in server."""

import datetime
import itertools
import os
from unittest import mock

import kfp_server_api
import pytest

from components.registry import history
from components.registry.folder import ServingFolder
from pipeline.config import cron
from pipeline.config.kubeflow import KubeflowSettings
from pipeline.kubeflow import api
from pipeline.kubeflow.schedules import Schedules
from tests import servers
from tests.pipeline.kubeflow.stand_in import StandIn
from tests.support import ROOT, run_record, wgan, wgan_json
from trainer.common import progress
from trainer.common.errors import WganError

EXAMPLE = ROOT / "examples/nightly-tpu.yaml"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.delenv("KFP_TOKEN", raising=False)
    with StandIn() as server:
        server.recurring = [
            kfp_server_api.V2beta1RecurringRun(f"other-{n}", f"other-{n}", status="ENABLED")
            for n in range(5)
        ]
        yield server
        server.shutdown()


def schedule(server, when, package=b"one"):
    settings = KubeflowSettings(host=server.url, schedule=when)
    with api.connect(settings) as client:
        uploaded = api.upload(client, "wgan-shoes", package, settings.namespace)
        Schedules(client, settings, "wgan-shoes").make_the_only(uploaded)


def crons(server):
    return [one.trigger["cron_schedule"]["cron"] for one in server.enabled()]


@pytest.mark.slow
def test_the_command_creates_lists_pauses_and_resumes_one_schedule(server):
    server.token, environment = "sesame", os.environ | {"KFP_TOKEN": "sesame"}
    command = ["kubeflow", "schedule", EXAMPLE, f"--set=kubeflow.host={server.url}"]
    (created,) = wgan_json(*command, env=environment)["schedules"]
    times = [datetime.datetime.fromisoformat(time) for time in created["next"]]
    assert [(time.hour, (time - times[0]).days) for time in times] == [(3, 0), (3, 1), (3, 2)]
    (sent,) = server.enabled()
    assert (crons(server), sent.max_concurrency, sent.no_catchup) == (["0 0 3 * * *"], 1, True)
    assert sent.service_account == "pipeline-runner"
    assert sent.runtime_config["pipeline_root"] == "gs://my-bucket/pipelines"
    assert sent.pipeline_version_reference == {
        "pipeline_id": server.pipelines[0].pipeline_id,
        "pipeline_version_id": server.versions[0].pipeline_version_id,
    }
    assert "0 3 * * * is paused" in wgan(*command, "--pause", env=environment).stdout
    assert not wgan_json(*command, "--list", env=environment)["schedules"][0]["enabled"]
    assert [one["id"] for one in wgan_json(*command, env=environment)["schedules"]] == [
        created["id"]
    ]
    assert (len(server.versions), len(server.recurring), server.enabled()) == (1, 6, [sent])


def test_a_new_time_or_a_new_package_replaces_the_schedule(server):
    for when, package in (("0 3 * * *", b"one"), ("30 4 * * *", b"one"), ("30 4 * * *", b"two")):
        before = server.enabled()
        schedule(server, when, package)
        assert crons(server) == [f"0 {when}"]
        assert server.enabled() != before
    assert (len(server.recurring), len(server.pipelines), server.most_enabled) == (6, 1, 1)
    assert all(one.status == "ENABLED" for one in server.recurring)


@pytest.mark.parametrize("after_doing", [False, True])
def test_a_500_at_any_call_of_a_change_leaves_exactly_one_enabled(server, after_doing, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)  # the client waits 5 s to retry one call
    server.fail_after_doing, failures = after_doing, 0
    for call in itertools.count(1):
        schedule(server, "0 3 * * *")
        assert (crons(server), len(server.recurring)) == (["0 0 3 * * *"], 6)
        server.fail_at = server.calls + call
        try:
            schedule(server, "0 4 * * *")
        except WganError as error:
            failures += "answered 500: database is down" in str(error)
        assert (len(server.enabled()), server.most_enabled) == (1, 1)
        if server.calls < server.fail_at:
            break
    assert failures > 10


def test_a_refusal_and_a_silent_host_are_explained(server):
    server.token = "sesame"
    with pytest.raises(WganError, match=r"refused the request \(401\).*KFP_TOKEN"):
        schedule(server, "0 3 * * *")
    server.url = f"http://127.0.0.1:{servers.free_ports(1)[0]}"
    with pytest.raises(WganError, match=r"does not answer.*kubeflow.host"):
        schedule(server, "0 3 * * *")


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"error_message": "Failed to create a pipeline"}', "400: Failed to create.*KFP_TOKEN"),
        ("Invalid pipeline name\n", "400: Invalid pipeline name.$"),
    ],
)
def test_an_uploads_error_is_shown_as_the_server_words_it(server, body, words):
    server.upload_error = body.encode()
    with pytest.raises(WganError, match=words):
        schedule(server, "0 3 * * *")


def test_run_waits_and_exits_with_3_for_a_finished_run_that_was_blocked(server, tmp_path):
    record = run_record(kubeflow_run="run-1", verdict="blocked")
    history.save(ServingFolder(str(tmp_path / "shoes")), record)
    settings = {"host": server.url, "volume": "disk", "mount": tmp_path}
    flags = [f"--set=kubeflow.{key}={value}" for key, value in settings.items()]
    result = wgan_json(
        "kubeflow", "run", EXAMPLE, "--wait", *flags, f"--set=serving.path={tmp_path}", code=3
    )
    assert (result["state"], result["url"]) == ("SUCCEEDED", f"{server.url}/#/runs/details/run-1")
    assert server.runs[0].runtime_config["pipeline_root"] == "gs://my-bucket/pipelines"
    assert server.runs[0].experiment_id == server.experiments[0].experiment_id


@pytest.mark.parametrize(
    ("state", "words"), [("FAILED", "ended as"), ("SUCCEEDED", "cannot be read")]
)
def test_a_run_without_a_verdict_is_never_taken_for_blessed(server, tmp_path, state, words):
    server.states = [state]
    with (
        api.connect(KubeflowSettings(host=server.url)) as client,
        pytest.raises(WganError, match=words),
    ):
        server.fail_at = server.calls + 1  # which the wait outlasts
        api.wait(client, {"kubeflow_run": "run-1", "url": ""}, ServingFolder(str(tmp_path)))


@pytest.mark.parametrize(
    ("five", "six"),
    [
        ("0 3 * * *", "0 0 3 * * *"),
        ("*/20  1-3 * * 7", "0 0,20,40 1,2,3 * * 0"),
        ("5 4 1 JAN,jul Mon-Wed", "0 5 4 1 1,7 1,2,3"),
    ],
)
def test_cron_gains_its_seconds(five, six):
    assert cron.for_kubeflow(five) == six


@pytest.mark.parametrize(
    "text", ["0 0 3 * * *", "@daily", "61 * * * *", "0 3 L * *", "0 3 31 2 *", "0 3 * * 1#2"]
)
def test_cron_that_kubeflow_would_misread_is_refused(text):
    with pytest.raises(ValueError, match="five-part cron"):
        cron.for_kubeflow(text)


def test_a_failed_run_is_reported_though_its_bucket_cannot_be_read(server, monkeypatch, caplog):
    server.states = [None, "FAILED"]
    monkeypatch.setattr(history, "find_kubeflow_run", mock.Mock(side_effect=PermissionError))
    with (
        api.connect(KubeflowSettings(host=server.url)) as client,
        caplog.at_level("INFO", progress.LOGGER.name),
        pytest.raises(WganError, match="ended as FAILED"),
    ):
        api.wait(client, {"kubeflow_run": "run-1", "url": ""}, ServingFolder("s3://shop/serving"))
    assert "failed" in caplog.text and "none" not in caplog.text
