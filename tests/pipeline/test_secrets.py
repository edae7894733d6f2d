"""A credential that is refused is not repeated. test_safe_nights.py searches what a run writes."""

import pytest

from components.io import credentials
from pipeline.commands import tune
from pipeline.config import reading
from pipeline.kubeflow import cluster_config
from tests.support import wgan
from trainer.common.errors import InputError

pytestmark = pytest.mark.fast

URLS = ["s3://me:Planted/1@bucket/a", "https://Planted@host/a", "gs://b/a?X-Goog-Signature=Planted"]
SETTINGS = ["data.path", "serving.path", "gate.weights", "train.warm_start"]
SETTINGS += ["kubeflow.root", "kubeflow.host", "kubeflow.image", "name", "train.steps"]
SECRET_ARGS = [
    ["--s3_secret_access_key=Planted"],
    ["--s3_access_key_id", "Planted"],
    ["--azure_connection_string=AccountName=a;AccountKey=Planted"],
    ['--environment_config={"env": {"HF_TOKEN": "Planted"}}'],
    ["--flink_master=https://me:Planted@flink:8081"],
    ["--spark_conf=spark.ssl.keyPassword=Planted"],
]


def refusal(*overrides):
    with pytest.raises(InputError) as refused:
        reading.load("images", overrides)
    return str(refused.value)


@pytest.mark.parametrize("url", URLS)
@pytest.mark.parametrize("setting", SETTINGS)
def test_a_url_with_a_credential_is_refused(setting, url):
    message = refusal(f"{setting}={url}")
    assert (setting in message, "Planted" in message) == (True, False)


@pytest.mark.parametrize(
    "override",
    [
        "webhook=hooks.example/Planted",
        "webhook:https://hooks.example/Planted",
        "webhok=https://hooks.example/Planted",
        "beam.args=--token=Planted",
        "beam.args=[--token=Planted",
        "beam=[--token=Planted]",
        "beam.args=[--token=Planted, --runner=DaskRunner]",
        "beam.args=[--temp_location=gs://me:Planted@bucket]",
    ],
)
def test_a_mistake_beside_a_secret_does_not_show_it(override):
    assert "Planted" not in refusal(override)


@pytest.mark.parametrize(
    "command", [["score", "."], ["gate", "--data=."], ["sample", "--out=x", "--model"], ["run"]]
)
def test_nor_does_a_commands_argument(tmp_path, command):
    done = wgan(*command, URLS[0], "--json", cwd=tmp_path)
    assert (done.returncode, "Planted" in done.stdout + done.stderr) == (2, False)


@pytest.mark.parametrize("args", SECRET_ARGS)
def test_beam_gets_a_secret_that_is_stored_only_by_reference(args, monkeypatch):
    monkeypatch.setattr("os.environ", {})
    args = ["--runner=DirectRunner", *args]
    stored = credentials.by_reference(args)
    assert "Planted" not in str([stored, credentials.hidden(args)])
    assert (stored[0], credentials.resolved(stored)) == (args[0], args)


@pytest.mark.parametrize(
    "arg",
    [
        '--environment_config={"env": {"password": "Planted", "home": "${PLACE}"}}',
        '--environment_config={"token": "${PLACE}", "password": "Planted"}',
        "--flink_master=https://me:Planted@${PLACE}:8081",
        "--flink_master=https://${PLACE}:Planted@host",
        "--own_password=Planted${PLACE}",
        "--conf=password=${PLACE}Planted",
        "--conf=user=${PLACE},password=Planted",
        "--source=https://${PLACE}/a?sig=Planted",
    ],
)
def test_a_variable_beside_a_secret_does_not_make_it_safe(arg, monkeypatch):
    monkeypatch.setattr("os.environ", {"PLACE": "there"})
    stored = credentials.by_reference([arg])
    assert "Planted" not in str([stored, credentials.scrubbed({"args": [arg]})])
    assert credentials.resolved(stored) == [whole := arg.replace("${PLACE}", "there")]
    assert "Planted" not in credentials.redacted(whole)
    assert credentials.secret_flags([arg])


@pytest.mark.parametrize(
    "arg",
    [
        '--environment_config={"env": {"HF_TOKEN": "${A}", "mode": "fast"}}',
        "--flink_master=https://me:${A}@flink:8081",
        "--azure_connection_string=AccountName=a;AccountKey=${A}",
        "--source=https://host/a?sig=${A}&v=2",
    ],
)
def test_a_secret_that_is_wholly_a_variable_is_stored_as_it_is(arg):
    assert credentials.hidden([arg]) == [arg]


@pytest.mark.parametrize(
    "text",
    [
        "gs://monkey-tokens/a@b.png",
        "http://localhost:8080/a@b",
        "s3://bucket/root?region=eu&endpoint=minio:9000",
        "--temp_location=gs://secret-project/keys",
        "--direct_num_workers=2",
    ],
)
def test_what_only_looks_secret_stays(text):
    assert credentials.hidden([text]) == [credentials.redacted(text)] == [text]


@pytest.mark.parametrize(
    "settings", [{"webhook": "https://h/Planted"}, *({"beam.args": args} for args in SECRET_ARGS)]
)
def test_kubeflow_refuses_a_secret_and_says_where_it_goes(settings):
    with pytest.raises(InputError, match=r"Kubernetes secret") as refused:
        cluster_config.require_no_secrets(reading.load("images", settings))
    assert "Planted" not in str(refused.value)


def test_a_variable_takes_a_secrets_place_on_kubeflow(monkeypatch):
    monkeypatch.setattr("os.environ", environment := {})
    config = reading.load("images", {"beam.args": ["--s3_session_token=${TOKEN}"]})
    cluster_config.require_no_secrets(config)
    with pytest.raises(InputError, match="TOKEN}, which is not set"):
        credentials.resolved(config.beam.args)
    environment["TOKEN"] = "Planted"
    assert credentials.resolved(config.beam.args) == ["--s3_session_token=Planted"]


def test_a_tuned_config_holds_none(tmp_path):
    settings = {"webhook": "https://h/Planted", "beam.args": SECRET_ARGS[0]}
    tune.write_tuned_config(
        path := str(tmp_path / "tuned.yaml"), reading.load("images", settings), {}
    )
    tuned = reading.load(path)
    assert (tuned.webhook, tuned.beam.args) == (
        None,
        ("--s3_secret_access_key=${S3_SECRET_ACCESS_KEY}",),
    )
