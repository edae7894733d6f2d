"""The same run on other Beam runners, on two training workers, and from and to S3."""

import functools
import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version

import boto3
import pytest
from PIL import Image

from components.io import buckets, model_folder, storage
from components.pusher.push import push
from components.registry import lease
from components.registry.decisions import roll_back
from components.registry.folder import ServingFolder
from tests import promotions, servers
from tests.blessings import half_pushed, make_believe
from tests.support import ROOT, fashion, require_tool, statuses, wgan, wgan_json, write_images

pytestmark = pytest.mark.slow

CONFIG = """
data: {path: images}
train: {steps: 2, width: 4, batch_size: 8, features: none}
gate: {extractor: resnet18, samples: 60, max_fid: 900,
       skip: [realism, artifacts, coverage, labels, lipschitz]}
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


def assert_same(result, here):
    assert result["data"] == here["data"]
    figures = [
        {k: v for k, v in run["metrics"].items() if isinstance(v, float)} for run in (result, here)
    ]
    assert figures[0] == pytest.approx(figures[1], rel=1e-5)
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


def test_the_portable_job_service_with_a_folder_that_workers_share(home, here, tmp_path):
    (port,) = servers.free_ports(1)
    service = [
        sys.executable,
        "-m",
        "apache_beam.runners.portability.local_job_service_main",
        "-p",
        str(port),
    ]
    arguments = [
        "--runner=PortableRunner",
        f"--job_endpoint=localhost:{port}",
        "--environment_type=LOOPBACK",
    ]
    with servers.running(service, port, tmp_path / "service.log"):
        result = run_with(home, tmp_path / "work", *arguments, f"--temp_location={tmp_path}/shared")
    assert_same(result, here)
    assert result["candidate"].startswith(f"{tmp_path}/shared/")


@pytest.fixture(scope="module")
def flink_job_server():
    """The jar. Beam would fetch it by URL; Maven goes through the user's own mirror."""
    assert shutil.which("mvn"), "Maven is missing: install it and Java 11 or 17"
    name, release = "beam-runners-flink-1.19-job-server", version("apache-beam")
    artifact, jar = f"org.apache.beam:{name}:{release}", ROOT / f".tools/{name}-{release}.jar"
    if not jar.exists():
        flags = [f"-Dartifact={artifact}", "-Dtransitive=false", f"-Ddest={jar}"]
        done = subprocess.run(
            ["mvn", "-B", "-q", "org.apache.maven.plugins:maven-dependency-plugin:2.8:get", *flags],
            capture_output=True,
            text=True,
        )
        if re.search("Could not find artifact|was not found in|Failure to find", done.stdout):
            pytest.skip(f"Maven's repository refused {artifact}")
        assert done.returncode == 0, done.stdout[-2000:]
    return jar


def test_flink_with_two_slots(flink_job_server, home, here, tmp_path):
    port, artifact_port = servers.free_ports(2)
    opened = ("lang", "lang.invoke", "io", "net", "nio", "util", "util.concurrent")
    service = [
        "java",
        *(f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in opened),
        *("-jar", str(flink_job_server), "--flink-master=[local]", "--job-host=127.0.0.1"),
        *(f"--job-port={port}", f"--artifact-port={artifact_port}", "--expansion-port=0"),
        f"--artifacts-dir={tmp_path}/staged",
    ]
    arguments = [
        "--runner=PortableRunner",
        f"--job_endpoint=127.0.0.1:{port}",
        "--environment_type=LOOPBACK",
        "--parallelism=2",
        f"--temp_location={tmp_path}/shared",
    ]
    with servers.running(service, port, tmp_path / "flink.log"):
        result = run_with(home, tmp_path / "work", *arguments)
    assert_same(result, here)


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
    with servers.running(command, ports[0], tmp_path / "weed.log"):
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
    buckets._client.cache_clear()  # of an earlier test's server
    boto3.client("s3").create_bucket(Bucket="shop")
    for number, rival in enumerate(promotions.RIVALS):
        promotions.race(f"s3://shop/race-{number}", tmp_path, rival, number % 2)
    promotions.kill_at_each_step("s3://shop/serving", tmp_path)
