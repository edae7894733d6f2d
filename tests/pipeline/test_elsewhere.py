"""The same run on other Beam runners, on two training workers, and from and to S3."""

import functools
import json
import os
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import boto3
import pytest
from PIL import Image

from benchmarks.zoo_keeper import Keeper
from components import beam_jobs
from components.io import buckets, model_folder, storage
from components.pusher.push import push
from components.registry import lease
from components.registry.decisions import roll_back
from components.registry.folder import ServingFolder
from components.settings import BeamSettings, DataSettings
from pipeline.config import reading
from pipeline.serve.models import Models
from tests import promotions, servers
from tests.blessings import blessed, half_pushed, make_believe
from tests.exports import exported
from tests.support import ROOT, fashion, require_tool, statuses, wgan, wgan_json, write_images

pytestmark = pytest.mark.slow

CONFIG = """
data: {path: images}
train: {steps: 2, width: 4, batch_size: 8, features: none}
gate: {extractor: resnet18, samples: 60, max_fid: 900,
       skip: [realism, artifacts, coverage, labels, lipschitz, second_opinion]}
"""
ODD_NAME = "bag/ünï [1] *.png"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home, (images, labels) = tmp_path_factory.mktemp("home"), fashion()
    write_images(home / "images", images[:600], labels)
    Image.fromarray(images[600, ..., 0]).save(home / "images" / ODD_NAME)
    (home / "run.yaml").write_text(CONFIG)
    return home


@pytest.fixture(scope="module")
def here(home):
    return wgan_json("run", "run.yaml", cwd=home)


def figures(result):
    return {k: v for k, v in result.get("metrics", {}).items() if isinstance(v, float)}


def assert_same(result, here):
    assert result["data"] == here["data"]
    assert figures(result) == pytest.approx(figures(here), rel=1e-5)
    assert result["pushed_version"] == 1


def run_with(home, folder, *beam_args):
    return wgan_json(
        "run", "run.yaml", "--workdir", folder, f"--set=beam.args={json.dumps(beam_args)}", cwd=home
    )


def test_several_worker_processes(home, here, tmp_path):
    result = run_with(
        home, tmp_path, "--direct_running_mode=multi_processing", "--direct_num_workers=2"
    )
    assert_same(result, here)


@pytest.fixture(scope="module")
def prism(tmp_path_factory):
    """Beam's arguments for it, and the one folder that its workers share with the launcher."""
    require_tool("prism", "prism")
    logs, shared, hidden = (tmp_path_factory.mktemp(name) for name in ("logs", "shared", "hidden"))
    port, pool_port = servers.free_ports(2)
    engine = [ROOT / ".tools/prism/prism", f"--job_port={port}", "--serve_http=false"]
    module = "apache_beam.runners.worker.worker_pool_main"
    # The pool starts its workers with whichever `python` is on the PATH.
    pool = f'env PATH="{os.path.dirname(sys.executable)}:$PATH" python -m {module}'
    pool += f" --service_port={pool_port}"
    apart = ["unshare", "-rm", "sh", "-c", f"mount -t tmpfs none {hidden} && exec {pool}"]
    with (
        servers.running(engine, port, logs / "prism.log"),
        servers.running(apart, pool_port, logs / "workers.log"),
    ):
        arguments = [
            "--runner=PortableRunner",
            f"--job_endpoint=127.0.0.1:{port}",
            "--environment_type=EXTERNAL",
            f"--environment_config=127.0.0.1:{pool_port}",
            f"--temp_location={shared}",
        ]
        yield SimpleNamespace(arguments=arguments, shared=shared, hidden=hidden)


def test_a_run_on_prism_whose_workers_cannot_see_the_work_folder(home, here, prism):
    result = run_with(home, prism.hidden / "work", *prism.arguments)
    assert_same(result, here)
    assert result["candidate"].startswith(f"{prism.shared}/")


@pytest.mark.parametrize(
    "command",
    [("data", "run.yaml"), ("score", "run.yaml", "fresh"), ("gate", "fresh", "--data=run.yaml")],
    ids=lambda command: command[0],
)
def test_the_other_commands_on_prism(home, prism, command):
    write_images(home / "fresh", fashion()[0][1000:1100])
    flags = f"--set=beam.args={json.dumps(prism.arguments)}", f"--workdir={prism.hidden}/other"
    local, remote = (wgan_json(*command, *some, cwd=home) for some in ((), flags))
    assert remote.get("data") == local.get("data")
    assert figures(remote) == pytest.approx(figures(local), rel=1e-5)


def test_a_job_may_outlast_beams_timeout_of_a_minute(prism):
    started = time.monotonic()
    beam_jobs.run_each(BeamSettings(args=prism.arguments), "Wait", time.sleep, [65])
    assert time.monotonic() - started > 65


def test_a_worker_that_dies_never_passes_for_a_finished_job(prism):
    with pytest.raises(RuntimeError, match="worker disconnected"):
        beam_jobs.run_each(BeamSettings(args=prism.arguments), "Die", os._exit, [1])


def test_jobs_that_run_twice_change_no_figure(home, here, tmp_path, monkeypatch):
    """As when a runner retries a bundle, whose worker died after it had written its files."""
    once = beam_jobs.run_each

    def twice(settings, name, work, jobs):
        once(settings, name, work, [*jobs, *reversed(jobs)])

    monkeypatch.setattr(beam_jobs, "run_each", twice)
    gate = reading.load(str(home / "run.yaml")).gate
    keeper = Keeper(DataSettings(path=str(home / "images")), tmp_path, gate)
    assert keeper.dataset.fingerprint == here["data"]["fingerprint"]
    again = keeper.judge(here["candidate"]).summary()
    assert figures(again) == pytest.approx(figures(here), rel=1e-5)


def test_two_training_workers_with_a_work_folder_each(home, here, tmp_path):
    cluster = {"worker": [f"127.0.0.1:{port}" for port in servers.free_ports(2)]}

    def worker(index):
        task = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
        flags = ["--json", f"--workdir={tmp_path}/{index}"]
        return wgan(
            "run", "run.yaml", *flags, cwd=home, env=os.environ | {"TF_CONFIG": task}, timeout=300
        )

    with ThreadPoolExecutor() as pool:
        chief, follower = pool.map(worker, (0, 1))
    assert (chief.returncode, follower.returncode) == (0, 0), chief.stderr + follower.stderr
    result = json.loads(chief.stdout)
    assert result["pushed_version"] == 1
    assert statuses(result["checks"])["replicas"] == "passed"
    assert result["metrics"]["frechet"] == pytest.approx(here["metrics"]["frechet"], rel=0.01)


@pytest.fixture
def s3(tmp_path, monkeypatch):
    if not (weed := shutil.which("weed")):
        require_tool("seaweedfs", "bin/weed")
        weed = ROOT / ".tools/seaweedfs/bin/weed"
    names = [
        f"-{server}.port{kind}"
        for server in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = servers.free_ports(len(names))
    command = [
        weed,
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        f"-dir={tmp_path}",
        "-volume.max=50",
    ]
    command += ["-master.volumeSizeLimitMB=64", "-master.telemetry=false", "-s3.port.iceberg=0"]
    command += [f"{name}={port}" for name, port in zip(names, ports, strict=True)]
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{ports[0]}")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):  # the server reads these too
        monkeypatch.setenv(name, "test")
    identities = [
        {"name": key, "credentials": [{"accessKey": key, "secretKey": "test"}], "actions": actions}
        for key, actions in {"test": ["Admin"], "reader": ["Read", "List"]}.items()
    ]
    (tmp_path / "s3.json").write_text(json.dumps({"identities": identities}))
    buckets._client.cache_clear()  # of an earlier test's server
    with servers.running([*command, "-s3.config=s3.json"], ports[0], tmp_path / "weed.log"):
        yield


def test_images_from_s3_and_a_push_to_s3(home, here, s3, tmp_path):
    client = boto3.client("s3")
    client.create_bucket(Bucket="shop")
    for path in home.glob("images/*/*"):
        client.put_object(Bucket="shop", Key=str(path.relative_to(home)), Body=path.read_bytes())
    config = (
        CONFIG.replace("images", "s3://shop/images") + "serving: {path: s3://shop/serving, keep: 1}"
    )
    (tmp_path / "s3.yaml").write_text(config)

    first = wgan_json("run", "s3.yaml", cwd=tmp_path)
    assert_same(first, here)
    assert first["model"] == "s3://shop/serving/generator/1"
    second = wgan_json(
        "run", "s3.yaml", "--set=train.seed=1", "--set=gate.tolerance=900", cwd=tmp_path
    )
    assert second["metrics"]["baseline"] == pytest.approx(first["metrics"]["frechet"])
    listed = client.list_objects_v2(Bucket="shop", Prefix="serving/")["Contents"]
    assert {found["Key"].split("/")[2] for found in listed} == {
        "2",
        "private",
        "runs",
        ".leases",
        ".manifests",
        ".policy.json",
    }
    assert wgan("sample", "--config", "s3.yaml", "--out", "grid.png", cwd=tmp_path).returncode == 0
    assert Image.open(tmp_path / "grid.png").size == (231, 231)
    assert "does not exist" in wgan("data", "s3://shop/nothing", cwd=tmp_path).stderr


def test_pushes_at_once_a_killed_push_and_a_rollback_on_s3(s3, tmp_path):
    boto3.client("s3").create_bucket(Bucket="shop")
    serving = ServingFolder("s3://shop/serving")
    assert [storage.create_new("s3://shop/once", b"x") for _ in range(2)] == [True, False]
    with ThreadPoolExecutor() as pool:
        pushes = [pool.submit(push, make_believe(tmp_path / name), serving, 5) for name in "abc"]
    refusals = [str(one.exception()) for one in pushes if one.exception()]
    assert ["while this candidate was being judged" in one for one in refusals] == [True, True]

    # What a push leaves when it is killed before its last file: half a version, and its lease.
    half_pushed(serving, 2)
    storage.write(f"{serving.path}/.leases/4", b"held")
    assert serving.served() == 1
    assert push(make_believe(tmp_path / "d", 1), serving, 5).version == 3
    assert serving.numbers() == [1, 3]
    assert roll_back(serving, None).version == 4
    assert model_folder.file_hashes(f"{serving.path}/4") == model_folder.file_hashes(
        f"{serving.path}/1"
    )
    assert push(make_believe(tmp_path / "d", 4), serving, 5).version is None


def test_a_promotion_that_is_killed_or_raced_on_s3(s3, tmp_path, monkeypatch):
    monkeypatch.setattr(lease, "held", functools.partial(lease.held, patience=4))
    boto3.client("s3").create_bucket(Bucket="shop")
    for number, rival in enumerate(promotions.RIVALS):
        promotions.race(f"s3://shop/race-{number}", tmp_path, rival, number % 2)
    promotions.kill_at_each_step("s3://shop/serving", tmp_path)


def test_a_stores_faults_are_named_at_once(home, s3, tmp_path):
    boto3.client("s3").create_bucket(Bucket="shop")

    def error(bucket, *command, **keys):
        (tmp_path / "a.yaml").write_text(f"{CONFIG}serving: {{path: 's3://{bucket}/serving'}}")
        variables = {k: v for k, v in (os.environ | keys).items() if v}
        done = wgan(*command, "a.yaml", "--json", cwd=tmp_path, env=variables, timeout=60)
        assert done.returncode in (1, 2) and "Traceback" not in done.stderr
        return json.loads(done.stdout)["error"]

    shutil.copytree(home / "images", tmp_path / "images")
    for command in (("status", "--config"), ("run",)):
        assert "s3://shoq does not exist" in error("shoq", *command)
        none = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": "", "HOME": str(tmp_path)}
        assert "No S3 credentials" in error("shop", *command, **none)
    assert "denied" in error("shop", "run", AWS_ACCESS_KEY_ID="reader")


def test_pushes_take_effect_though_nothing_may_be_deleted(s3, tmp_path):
    boto3.client("s3").create_bucket(Bucket="shop")
    serving, refusal = ServingFolder("s3://shop/serving"), SimpleNamespace(status_code=403)
    answer = (
        refusal,
        {"Error": {"Code": "AccessDenied"}, "ResponseMetadata": {"HTTPStatusCode": 403}},
    )
    events = buckets._client("s3", os.getpid()).meta.events
    events.register("before-call.s3.DeleteObject", lambda **_: answer)
    for version, name in enumerate("abc", 1):
        assert (
            push(make_believe(tmp_path / name, version - 1 or None), serving, 1).version == version
        )
    assert serving.versions() == [1, 2, 3]


def test_a_poll_that_finds_nothing_new_is_one_request(s3, tmp_path):
    boto3.client("s3").create_bucket(Bucket="shop")
    serving, asked = ServingFolder("s3://shop/serving"), []
    push(blessed(exported(tmp_path / "a")), serving, 5)
    (models := Models(serving)).refresh()
    events = buckets._client("s3", os.getpid()).meta.events
    events.register("before-call.s3", lambda model, **_: asked.append(model.name))
    models.refresh()
    assert asked == ["ListObjectsV2"]
    push(blessed(exported(tmp_path / "b", seed=1), 1), serving, 5)
    models.refresh()
    assert models.version == 2
