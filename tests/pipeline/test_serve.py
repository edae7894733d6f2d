"""A real `wgan serve` on loopback, and the other commands on its serving folder."""

import base64
import io
import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests
from PIL import Image

from components import storage
from components.generator import Generator
from components.pusher.push import push
from components.registry.folder import ServingFolder
from pipeline.sampling.write import great_circle
from pipeline.serve.models import Models, NotServed
from tests.blessings import blessed
from tests.exports import exported
from tests.support import wgan, wgan_json

CLASSES = ["cat", '<b>"dog" & co']
ONE = {"seed": 5, "label": 1}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("home")


@pytest.fixture(scope="module")
def serving(home):
    serving = ServingFolder(str(home / "wgan-work/serving/pets"))
    push(blessed(exported(home / "first", CLASSES)), serving, 5)
    return serving


@pytest.fixture(scope="module")
def expected(home, serving):
    return Generator(str(home / "first")).images([5, 6], [1, 0])


@pytest.fixture(scope="module")
def root(home, serving):
    command = [sys.executable, "-m", "pipeline.cli", "serve", "--port=0", "--json"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="module")
def url(root):
    return f"{root}/v1/models/pets"


def test_it_listens_on_loopback_and_describes_the_model(url):
    assert url.startswith("http://127.0.0.1:")
    sound = {"state": "AVAILABLE", "status": {"error_code": "OK", "error_message": ""}}
    for path in ("", "/versions/1"):
        assert requests.get(url + path).json() == {
            "model_version_status": [{"version": "1", **sound}]
        }
    metadata = requests.get(f"{url}/metadata").json()
    assert metadata["model_spec"] == {"name": "pets", "signature_name": "", "version": "1"}
    image = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["outputs"][
        "image"
    ]
    assert image["dtype"] == "DT_UINT8"
    assert [one["size"] for one in image["tensor_shape"]["dim"]] == ["-1", "16", "16", "3"]


def test_rows_columns_and_pngs_give_the_saved_models_images(url, expected):
    rows = requests.post(f"{url}:predict", json={"instances": [ONE, {"seed": 6, "label": 0}]})
    assert rows.json() == {"predictions": expected.tolist()}
    columns = {"inputs": {"seed": [5, 6], "label": [1, 0]}}
    assert requests.post(f"{url}/versions/1:predict", json=columns).json() == {
        "outputs": expected.tolist()
    }
    encoded = requests.post(f"{url}:predict", json=columns | {"signature_name": "png"}).json()
    by_url = requests.get(f"{url}/image.png", {"seed": 5, "label": CLASSES[1]})
    assert base64.b64decode(encoded["outputs"][0]["b64"]) == by_url.content
    np.testing.assert_array_equal(Image.open(io.BytesIO(by_url.content)), expected[0])


def latent(value):
    return {"signature_name": "from_latent", "instances": [{"latent": value, "label": 0}]}


@pytest.mark.parametrize(
    "body",
    [
        *(b"", b"{", b"\xff\xfe\x00", b"[" * 100_000, b"9" * 5000, [], {}, {"instances": []}),
        *({"instances": [ONE], "inputs": {}}, {"instances": [5]}, {"instances": [ONE, 5]}),
        *({"instances": [ONE | {"seed": seed}]} for seed in (1.5, "5", None, True, [5], 2**63, {})),
        *({"instances": [ONE | other]} for other in ({"label": 2}, {"label": -1}, {"more": 1})),
        *({"instances": [ONE], "signature_name": name} for name in ("other", ["png"])),
        *map(latent, ([0] * 7, [float("nan")] * 8, [1e300] * 8, [[0], 0, 0, 0, 0, 0, 0, 0])),
        {"instances": [ONE] * 1025},
        {"inputs": {"seed": [1, 2], "label": [0]}},
    ],
    ids=lambda body: repr(body)[:60],
)
def test_a_malformed_request_gets_400_and_a_reason(url, body):
    answer = requests.post(f"{url}:predict", body if isinstance(body, bytes) else json.dumps(body))
    assert (answer.status_code, list(answer.json())) == (400, ["error"])


def test_other_refusals_and_the_server_stays_up(root, url):
    large = b" " * (4 << 20) + b"{}"
    answers = [
        requests.post(f"{url}:predict", large),
        requests.post(f"{url}:predict", iter([large])),
        requests.post(f"{url}/versions/9:predict", json={"instances": [ONE]}),
        requests.get(f"{root}/v1/models/other"),
        requests.get(f"{url}/image.png?seed=x"),
        requests.get(f"{url}/image.png?label=cow"),
        requests.get(f"{url}/versions/{'9' * 5000}"),
        requests.post(f"{url}/versions/{'9' * 5000}:predict", json={"instances": [ONE]}),
    ]
    assert [answer.status_code for answer in answers] == [413, 413, 404, 404, 400, 400, 400, 400]
    assert all(answer.json()["error"] for answer in answers)
    assert requests.post(f"{url}:predict", json=latent([0] * 8)).ok


def test_the_page_shows_labels_as_text(root):
    page = requests.get(root, {"seed": 70, "label": CLASSES[1]}).text
    assert "<b>" not in page
    assert "image.png?seed=70&amp;label=%3Cb%3E%22dog%22+%26+co" in page


def test_a_push_a_broken_version_and_a_rollback_lose_no_request(home, serving, url, expected):
    second = exported(home / "second", CLASSES, seed=1)
    images = {"1": expected[0], "2": Generator(second).images([5], [1])[0], "4": expected[0]}
    answers, stop = [], threading.Event()

    def ask():
        with requests.Session() as session:
            while not stop.wait(0.01):
                answers.append(session.post(f"{url}:predict", json={"instances": [ONE]}))

    def wait_for(version):
        deadline = time.monotonic() + 60
        while not (answers and answers[-1].headers.get("X-Model-Version") == version):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(ask) for _ in range(2)]
        try:
            wait_for("1")
            push(blessed(second, baseline=1), serving, 5)
            wait_for("2")
            storage.write(f"{serving.path}/3/saved_model.pb", b"copied in by hand")
            time.sleep(1.2)
            assert wgan_json("rollback", 1, cwd=home)["version"] == 4
            wait_for("4")
        finally:
            stop.set()
    assert [client.exception() for client in clients] == [None, None]
    for answer in answers:
        assert answer.json() == {
            "predictions": [images[answer.headers["X-Model-Version"]].tolist()]
        }

    status = wgan_json("status", cwd=home)
    assert (status["served_version"], status["versions"][-1]["restores"]) == (4, 1)
    withdrawn = {one["version"]: one["withdrawn"] for one in status["versions"]}
    assert withdrawn == {1: False, 2: True, 4: False}
    assert "rolled back" in wgan("status", cwd=home).stdout


def test_another_model_under_the_same_number_is_served_but_damage_is_not_followed(home, serving):
    afresh = ServingFolder(str(home / "afresh"))
    push(blessed(home / "first"), afresh, 5)
    models = Models(afresh)
    shutil.rmtree(afresh.path)
    with pytest.raises(NotServed, match="gone or damaged"):
        models.refresh()
    push(blessed(exported(home / "other", ["cow"], seed=2)), afresh, 5)
    models.refresh()
    assert (models.current.version, models.current.labels) == (1, ["cow"])

    push(blessed(home / "first", baseline=1), afresh, 5)
    models.refresh()
    storage.write(f"{afresh.path}/2/saved_model.pb", b"")
    with pytest.raises(NotServed, match="gone or damaged"):
        models.refresh()
    assert (models.current.version, models.current.labels) == (2, CLASSES)


def test_an_interpolation_runs_from_one_seeds_image_to_the_next(home, serving):
    wgan_json("sample", "--out=walk", "-n1", "--seed=5", "--label=cat", "--interpolate=4", cwd=home)
    frames = np.stack([Image.open(path) for path in sorted((home / "walk").iterdir())])
    np.testing.assert_array_equal(
        frames[[0, -1]], Generator(str(home / "first")).images([5, 6], [0, 0])
    )
    assert len(np.unique(frames, axis=0)) == 4


def test_a_great_circle_keeps_its_length_and_its_pace():
    angles = np.linspace(0, np.pi / 2, 7)
    path = great_circle(np.array([2.0, 0]), np.array([0, 2.0]), 7)
    np.testing.assert_allclose(path, 2 * np.stack([np.cos(angles), np.sin(angles)], 1), atol=1e-6)
