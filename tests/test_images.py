"""Builds the Dockerfile's targets with buildah, on Debian roots that debootstrap makes."""

import json
import os
import shlex
import shutil
import ssl
import subprocess
import sys
import uuid

import numpy as np
import pytest
import uv

from tests import servers
from tests.support import ROOT, fashion, require_tool, skip_if_refused

pytestmark = pytest.mark.slow

# The libtpu that the Dockerfile pins is not on PyPI. Nothing here loads it, so any will do.
LIBTPU = "libtpu==0.0.2"
NO_METADATA_SERVER = ["--env=NO_GCE_CHECK=true", "--env=TPU_SKIP_MDS_QUERY=1"]
HOST_SETTINGS = [name for name in os.environ if name.startswith(("HF_HUB_", "UV_"))]


def buildah(*arguments, code=0):
    done = subprocess.run(["buildah", *map(str, arguments)], capture_output=True, text=True)
    assert done.returncode == code, done.stdout[-6000:] + done.stderr[-3000:]
    return done


def base(suite):
    """It trusts what this machine trusts. It is kept, so that later builds find their layers."""
    name = f"localhost/wgan-test-base-{suite}"
    if name not in buildah("images").stdout:
        container = buildah("from", "scratch").stdout.strip()
        root = buildah("mount", container).stdout.strip()
        subprocess.run(["debootstrap", "--variant=minbase", suite, root], check=True)
        shutil.copy(ssl.get_default_verify_paths().cafile, f"{root}/etc/host.crt")
        trust = ("SSL_CERT_FILE", "PIP_CERT", "REQUESTS_CA_BUNDLE")
        variables = [f"--env={variable}=/etc/host.crt" for variable in trust]
        variables += [f"--env={variable}={os.environ[variable]}" for variable in HOST_SETTINGS]
        buildah("config", "--env=PATH=/usr/sbin:/usr/bin:/sbin:/bin", *variables, container)
        buildah("commit", "--rm", container, name)
    return name


@pytest.fixture
def build():
    """Builds a target, and returns a function that runs a command in it."""
    for tool in ("buildah", "debootstrap"):
        assert shutil.which(tool) and os.geteuid() == 0, f"This test needs {tool}, and root."
    container = f"wgan-test-{uuid.uuid4().hex}"

    def make(target, **arguments):
        image = f"localhost/wgan-test-{target}"
        bases = {"NEWER_BASE": base("trixie"), "TPU_BASE": base("bookworm")}
        given = bases | {"EXTRACTOR": "resnet18"} | arguments
        flags = [f"--build-arg={name}={value}" for name, value in given.items()]
        buildah(
            "build",
            "--isolation=chroot",
            "--layers",
            f"--target={target}",
            "-t",
            image,
            *flags,
            ROOT,
        )
        buildah("from", f"--name={container}", image)

        def run(*command, options=(), code=0):
            offline = ["--env=HF_HUB_OFFLINE=1", *NO_METADATA_SERVER]  # the weights are baked in
            return buildah(
                "run",
                "--isolation=chroot",
                *offline,
                *options,
                container,
                "--",
                *command,
                code=code,
            )

        return run

    yield make
    subprocess.run(["buildah", "rm", container], capture_output=True)


def test_the_tpu_image_trains_on_a_cpu_and_refuses_an_absent_tpu(build, tmp_path):
    fetch = [
        uv.find_uv_bin(),
        "pip",
        "install",
        "--dry-run",
        "--no-deps",
        "--python",
        sys.executable,
        LIBTPU,
    ]
    skip_if_refused("libtpu", subprocess.run(fetch, capture_output=True, text=True).stderr)
    run = build("tpu", LIBTPU=LIBTPU)
    assert run("id", "-u").stdout.strip() == "1000"
    np.save(tmp_path / "images.npy", fashion()[0][:600])
    tmp_path.chmod(0o755)
    command = ["wgan", "run", "/data/images.npy", "--json", "--set=gate.extractor=resnet18"]
    mounted = [f"--volume={tmp_path}:/data:ro"]

    result = json.loads(run(*command, "--set=train.steps=3", options=mounted, code=3).stdout)
    assert result["training"]["steps"] == 3
    assert result["versions"]["tensorflow-tpu"] == "2.16.2"
    assert "tensorflow" not in result["versions"]
    refusal = run(*command, "--set=train.device=tpu", options=mounted, code=2)
    assert "finds no TPU" in refusal.stderr


def test_the_suite_passes_in_the_newer_image(build):
    run = build("newer")
    # Only what the image leaves out is mounted, so that the tests import the installed packages.
    names = ("tests", "benchmarks", "examples", "docs", "pyproject.toml")
    names += ("README.md", "CHANGELOG.md")
    mounted = [f"--volume={ROOT / name}:/home/wgan/{name}:ro" for name in names]
    done = run(
        "pytest", "-m", "not slow", "-n2", "--dist=loadfile", "--disable-warnings", options=mounted
    )
    print(done.stdout.splitlines()[-1])
    assert " passed" in done.stdout


def test_workers_that_the_worker_image_starts_run_a_job_on_prism(build, tmp_path):
    """Beam's own image is replaced by one that holds only its `boot`, built from source."""
    require_tool("prism", "container")
    sdk, container = "localhost/wgan-test-beam", buildah("from", "scratch").stdout.strip()
    buildah("copy", container, ROOT / ".tools/prism/container", "/opt/apache/beam/boot")
    buildah("commit", "--rm", container, sdk)
    run = build("worker", BEAM_SDK=sdk)
    image = json.loads(buildah("inspect", "--type=image", "localhost/wgan-test-worker").stdout)
    entry = shlex.join(image["OCIv1"]["config"]["Entrypoint"])
    np.save(tmp_path / "images.npy", fashion()[0][:600])
    tmp_path.chmod(0o755)
    (port,) = servers.free_ports(1)
    arguments = [
        "--runner=PortableRunner",
        f"--job_endpoint=127.0.0.1:{port}",
        "--environment_type=EXTERNAL",
        "--environment_config=127.0.0.1:50000",  # where `boot` puts its pool
        "--temp_location=/tmp/shared",
    ]
    command = ["wgan", "data", "/data/images.npy", "--json"]
    on_prism = shlex.join([*command, f"--set=beam.args={json.dumps(arguments)}"])
    script = f"setsid {entry} --worker_pool >&2 & {on_prism}; code=$?; kill -- -$!; exit $code"
    engine = [ROOT / ".tools/prism/prism", f"--job_port={port}", "--serve_http=false"]
    mounted = [f"--volume={tmp_path}:/data:ro"]

    with servers.running(engine, port, tmp_path / "prism.log"):
        remote = run("bash", "-c", script, options=mounted)
    assert "Starting worker with command ['/opt/apache/beam/boot'" in remote.stderr
    assert json.loads(remote.stdout) == json.loads(run(*command, options=mounted).stdout)
