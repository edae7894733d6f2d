"""Cloud Storage as fake-gcs-server plays it, in a network namespace that has only loopback.

TensorFlow cannot be told another address for gs://, so in there Google's names mean loopback.
"""

import json
import os
import socket
import subprocess
import sys

import pytest
import requests

from tests import servers
from tests.support import ROOT, require_tool

SERVER = ROOT / ".tools/fake-gcs-server/fake-gcs-server"
FRONT = ROOT / "tests/cloud/front.py"
HOSTS = ("storage.googleapis.com", "www.googleapis.com")
PORT = 8000
# Never refreshed, so it is sent to nobody but the emulator.
MADE_UP_LOGIN = {"type": "authorized_user", "expiry": "2999-01-01T00:00:00Z"} | dict.fromkeys(
    ("token", "refresh_token", "client_id", "client_secret"), "made-up"
)


def run_isolated(test_file, folder):
    """Runs a file of tests in a namespace of its own."""
    require_tool("fake-gcs-server", SERVER.name)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(HOSTS)}\n")
    set_up = 'ip link set lo up && mount --bind "$0" /etc/hosts && exec "$@"'
    command = [
        "unshare",
        "--map-root-user",
        "--net",
        "--mount",
        "sh",
        "-c",
        set_up,
        folder / "hosts",
    ]
    command += [sys.executable, "-m", "pytest", "--noconftest", "-p", __name__, "--tb=short"]
    command += ["-s", "--disable-warnings", f"--basetemp={folder}/inside", test_file]
    environment = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    environment["HF_HUB_OFFLINE"] = "1"
    assert subprocess.run(command, cwd=ROOT, env=environment).returncode == 0


@pytest.fixture(scope="session", autouse=True)
def emulator(tmp_path_factory):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "Use `run_isolated`."
    folder = tmp_path_factory.mktemp("emulator")
    names = ",".join(f"DNS:{host}" for host in HOSTS)
    certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    certify += f" -addext subjectAltName={names}"
    subprocess.run(["openssl", *certify.split()], cwd=folder, check=True, capture_output=True)
    (folder / "login.json").write_text(json.dumps(MADE_UP_LOGIN))
    os.environ.update(
        STORAGE_EMULATOR_HOST=f"http://127.0.0.1:{PORT}",
        GOOGLE_APPLICATION_CREDENTIALS=str(folder / "login.json"),
        GOOGLE_CLOUD_PROJECT="test",
        REQUESTS_CA_BUNDLE=str(folder / "cert.pem"),
        CURL_CA_BUNDLE=str(folder / "cert.pem"),  # these two are for TensorFlow
        GOOGLE_AUTH_TOKEN_FOR_TESTING="made-up",
    )
    flags = f"-backend=memory -host=127.0.0.1 -scheme=http -port={PORT}"
    flags += f" -external-url=http://127.0.0.1:{PORT}"  # where its links to downloads point
    with (
        servers.running([SERVER, *flags.split()], PORT, folder / "log"),
        servers.running([sys.executable, FRONT, str(PORT)], 443, folder / "front.log"),
    ):
        yield


def new_bucket(name):
    requests.post(f"http://127.0.0.1:{PORT}/storage/v1/b", json={"name": name}).raise_for_status()
    return f"gs://{name}"


@pytest.fixture
def bucket(tmp_path):
    return new_bucket(tmp_path.name.replace("_", "-"))
