"""A real `wgan serve` on loopback, and the other commands on its serving folder."""

import base64
import gzip
import html
import io
import json
import re
import shutil
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
import requests
import tensorflow as tf
from fastapi.testclient import TestClient
from google.protobuf import struct_pb2
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from tensorflow_serving.apis import get_model_metadata_pb2, get_model_status_pb2, predict_pb2
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from components.generator import Generator
from components.io import storage
from components.pusher.push import push
from components.registry.decisions import promote
from components.registry.folder import ServingFolder
from pipeline.sampling.draw import great_circle
from pipeline.serve import app
from pipeline.serve.models import Models, NotServed
from tests.blessings import blessed
from tests.exports import exported
from tests.support import wgan, wgan_json

CLASSES = ["cat", '<b>"dog" & co']
ONE = {"seed": 5, "label": 1}
ORIGIN = "https://shop.example"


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
def started(home, serving):
    command = [sys.executable, "-m", "wgan", "serve", "--port=0", "--json"]
    command += ["--grpc-port=0", "--access-log=access.log", f"--cors={ORIGIN}"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.fixture(scope="module")
def root(started):
    return started["url"]


@pytest.fixture(scope="module")
def channel(started):
    with grpc.insecure_channel(started["grpc"], [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def predict(channel, spec=None, **inputs):
    protos = {
        name: one if hasattr(one, "tensor_shape") else tf.make_tensor_proto(np.array(one))
        for name, one in ({"seed": [5], "label": [1]} | inputs).items()
        if one is not None
    }
    request = predict_pb2.PredictRequest(model_spec={"name": "pets"} | (spec or {}), inputs=protos)
    return PredictionServiceStub(channel).Predict(request, timeout=60)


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
    assert metadata["metadata"]["labels"] == CLASSES
    image = metadata["metadata"]["signature_def"]["signature_def"]["serving_default"]["outputs"][
        "image"
    ]
    assert image["dtype"] == "DT_UINT8"
    assert [one["size"] for one in image["tensor_shape"]["dim"]] == ["-1", "16", "16", "3"]


def test_a_gzipped_request_is_read_up_to_the_limit_and_a_label_is_answered_with_advice(url):
    def post(body):
        return requests.post(f"{url}:predict", body, headers={"Content-Encoding": "gzip"})

    body = json.dumps({"instances": [ONE]}).encode()
    assert post(gzip.compress(body)).json() == requests.post(f"{url}:predict", body).json()
    for bad in (body, gzip.compress(body)[:-9], gzip.compress(body + b" " * (5 << 20))):
        assert post(bad).status_code == 400
    for answer in (requests.post(f"{url}/labels/a:predict", body), requests.get(f"{url}/labels/a")):
        assert (answer.status_code, "/versions/N" in answer.json()["error"]) == (400, True)


def test_rows_columns_and_pngs_give_the_saved_models_images(url, expected):
    rows = requests.post(f"{url}:predict", json={"instances": [ONE, {"seed": 6, "label": "cat"}]})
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
        *({"instances": [ONE | {"label": name}]} for name in ("cow", "\ud800")),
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


@pytest.mark.parametrize("name", ["pets", "other"])
def test_a_client_that_sends_all_before_it_reads_gets_the_refusal(root, name):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with pytest.raises(urllib.error.HTTPError) as refusal:  # it asks for the connection to close
        direct.open(f"{root}/v1/models/{name}:predict", bytes(40 << 20))
    assert (refusal.value.code, "4 MiB" in json.load(refusal.value)["error"]) == (413, True)


def test_tensorflow_servings_own_stubs_get_the_images_and_the_description(channel, url, expected):
    for labels in ([1, 0], [name.encode() for name in CLASSES[::-1]]):
        answer = predict(channel, seed=[5, 6], label=labels)
        np.testing.assert_array_equal(
            tf.make_ndarray(answer.outputs["image"]), expected, strict=True
        )
    spec = answer.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("pets", 1, "serving_default")
    answer = predict(channel, {"signature_name": "png", "version": {"value": 1}})
    (png,) = answer.outputs["png_bytes"].string_val
    np.testing.assert_array_equal(Image.open(io.BytesIO(png)), expected[0])
    zeros = np.zeros((1, 8), np.float32)
    answer = predict(channel, {"signature_name": "from_latent"}, seed=None, latent=zeros, label=[0])
    by_rest = requests.post(f"{url}:predict", json=latent([0] * 8)).json()["predictions"]
    assert tf.make_ndarray(answer.outputs["image"]).tolist() == by_rest

    asked = {"model_spec": {"name": "pets"}}
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        **asked, metadata_field=["signature_def", "labels"]
    )
    fields = PredictionServiceStub(channel).GetModelMetadata(request).metadata
    signatures, labels = get_model_metadata_pb2.SignatureDefMap(), struct_pb2.ListValue()
    assert fields["signature_def"].Unpack(signatures) and fields["labels"].Unpack(labels)
    assert (set(signatures.signature_def["png"].inputs), list(labels)) == ({*ONE}, CLASSES)
    request = get_model_status_pb2.GetModelStatusRequest(**asked)
    (status,) = ModelServiceStub(channel).GetModelStatus(request).model_version_status
    assert (status.version, status.state, status.status.error_code) == (1, status.AVAILABLE, 0)


def declared(*shape, **fields):
    dimensions = {"dim": [{"size": size} for size in shape]}
    return type(tf.make_tensor_proto(0))(dtype="DT_INT64", tensor_shape=dimensions, **fields)


def test_grpc_refuses_what_rest_refuses(channel):
    from_latent, nan = {"signature_name": "from_latent"}, np.full((1, 8), np.nan, np.float32)
    refused = {
        "INVALID_ARGUMENT": [
            {"seed": range(1025), "label": [0] * 1025},
            *({"seed": one} for one in (None, 5, [5.0], [[5]], [5, 6], [b"5"], declared(-1))),
            {"seed": declared(2**40, int64_val=[1])},
            {"seed": declared(1, int64_val=[1, 2])},
            {"seed": declared(1, tensor_content=b"123")},
            *({"label": one} for one in ([2], [-1], [b"cow"], [b"\xff"])),
            {"spec": from_latent, "seed": None, "latent": nan},
            {"spec": {"version_label": "other"}},
        ],
        "FAILED_PRECONDITION": [{"spec": {"signature_name": "other"}}],
        "NOT_FOUND": [{"spec": {"name": "x" * 99_999}}, {"spec": {"version": {"value": 9}}}],
        "RESOURCE_EXHAUSTED": [{"seed": declared(1, tensor_content=bytes(4 << 20))}],
    }
    for code, requests_ in refused.items():
        for request in requests_:
            with pytest.raises(grpc.RpcError) as error:
                predict(channel, **request)
            assert error.value.code().name == code, error.value.details()
    assert len(predict(channel, seed=range(1024), label=[0] * 1024).outputs) == 1


def test_a_busy_grpc_port_is_refused(home, started):
    port = started["grpc"].rpartition(":")[2]
    refusal = wgan_json("serve", "--port=0", f"--grpc-port={port}", cwd=home, code=2, timeout=60)
    assert "Choose another --grpc-port" in refusal["error"]


def test_health_metrics_and_the_access_log_tell_of_both_protocols(home, root, url, channel):
    def counts():
        families = text_string_to_metric_families(requests.get(f"{root}/metrics").text)
        return Counter(
            {
                (one.name, *sorted(one.labels.values())): one.value
                for family in families
                for one in family.samples
                if one.name.endswith("_total") and one.name.startswith("wgan")
                if "metrics" not in one.labels.values()
            }
        )

    assert requests.get(f"{root}/health").json() == {"status": "ok", "version": 1}
    before = counts()
    predict(channel, seed=[1, 2, 3], label=[0] * 3)
    requests.post(f"{url}:predict", json={"instances": [ONE] * 2})
    requests.get(f"{root}/no%0Awhere")
    assert counts() - before == {
        ("wgan_requests_total", "OK", "grpc", "predict"): 1,
        ("wgan_requests_total", "200", "predict", "rest"): 1,
        ("wgan_requests_total", "404", "other", "rest"): 1,
        ("wgan_images_total", "grpc"): 3,
        ("wgan_images_total", "rest"): 2,
    }
    lines = map(json.loads, (home / "access.log").read_text().splitlines())
    told = {(one["target"], one["code"], one["version"], one["images"]) for one in lines}
    assert told >= {
        ("Predict", "OK", 1, 3),
        ("POST /v1/models/pets:predict", "200", 1, 2),
        ("GET /no\nwhere", "404", None, 0),
    }


def test_only_a_named_site_may_read_the_answers(url):
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "content-type",
    }
    for origin, allowed in ((ORIGIN, ORIGIN), ("https://other.example", None)):
        before = requests.options(f"{url}:predict", headers=asking | {"Origin": origin})
        refusal = requests.post(f"{url}:predict", b"{", headers={"Origin": origin})
        for answer in (before, refusal):
            assert answer.headers.get("Access-Control-Allow-Origin") == allowed


def test_a_first_model_is_previewed_but_not_served_until_it_is_promoted(home, serving):
    early = ServingFolder(str(home / "early"))
    push(blessed(home / "first"), early, 5, approval=True)
    client = TestClient(app.create(models := Models(early)))
    page = client.get("/", headers={"Origin": ORIGIN})
    assert ("Nothing is served yet" in page.text, "<b>" in page.text) == (True, False)
    assert "Access-Control-Allow-Origin" not in page.headers
    paths = ("health", "v1/models/early/image.png", "staged/first/image.png")
    assert [client.get(path).status_code for path in paths] == [503, 404, 200]
    promote(early, None)
    models.refresh()
    assert [client.get(path).status_code for path in paths] == [200, 200, 404]


def test_the_page_shows_labels_as_text(root):
    page = requests.get(root, {"seed": 70, "label": CLASSES[1]}).text
    assert "<b>" not in page
    assert "image.png?seed=70&amp;label=%3Cb%3E%22dog%22+%26+co" in page


def test_a_promotion_a_broken_version_and_a_rollback_lose_no_request(
    home, serving, root, url, channel, expected
):
    second = exported(home / "second", CLASSES, seed=1)
    images = dict.fromkeys("15", expected[0])
    images |= dict.fromkeys("24", Generator(second).images([5], [1])[0])
    answers, over_grpc, stop = [], [], threading.Event()

    def ask():
        with requests.Session() as session:
            while not stop.wait(0.01):
                answers.append(session.post(f"{url}:predict", json={"instances": [ONE]}))

    def ask_over_grpc():
        while not stop.wait(0.01):
            over_grpc.append(predict(channel))

    def previewed():
        deadline = time.monotonic() + 60
        while not (page := requests.get(f"{root}/staged", {"seed": 5})).ok:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        links = [html.unescape(link) for link in re.findall(r'<img src="([^"]+)"', page.text)]
        return [Image.open(io.BytesIO(requests.get(f"{root}/{one}").content)) for one in links[:2]]

    def wait_for(version):
        deadline = time.monotonic() + 60
        while not (
            answers
            and over_grpc
            and answers[-1].headers.get("X-Model-Version") == version
            and over_grpc[-1].model_spec.version.value == int(version)
        ):
            assert time.monotonic() < deadline
            time.sleep(0.05)

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(client) for client in (ask, ask_over_grpc)]
        try:
            wait_for("1")
            push(blessed(second, baseline=1), serving, 5, approval=True)
            np.testing.assert_array_equal(previewed(), [images["1"], images["2"]])
            assert predict(channel).model_spec.version.value == 1
            assert wgan_json("promote", cwd=home)["pushed_version"] == 2
            wait_for("2")
            storage.write(f"{serving.path}/3/saved_model.pb", b"copied in by hand")
            time.sleep(1.2)
            assert wgan_json("rollback", 1, cwd=home)["version"] == 5  # 4 healed the folder
            wait_for("5")
        finally:
            stop.set()
    assert [client.exception() for client in clients] == [None, None]
    for answer in answers:
        assert answer.json() == {
            "predictions": [images[answer.headers["X-Model-Version"]].tolist()]
        }
    for answer in over_grpc:
        image = images[str(answer.model_spec.version.value)]
        np.testing.assert_array_equal(tf.make_ndarray(answer.outputs["image"])[0], image)

    status = wgan_json("status", cwd=home)
    assert (status["served_version"], status["versions"][-1]["restores"]) == (5, 1)
    withdrawn = {one["version"]: one["withdrawn"] for one in status["versions"]}
    assert withdrawn == {1: False, 2: True, 4: True, 5: False}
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
    frames = np.stack([Image.open(path) for path in sorted(home.glob("walk/*.png"))])
    np.testing.assert_array_equal(
        frames[[0, -1]], Generator(str(home / "first")).images([5, 6], [0, 0])
    )
    assert len(np.unique(frames, axis=0)) == 4


def test_a_great_circle_keeps_its_length_and_its_pace():
    angles = np.linspace(0, np.pi / 2, 7)
    path = great_circle(np.array([2.0, 0]), np.array([0, 2.0]), 7)
    np.testing.assert_allclose(path, 2 * np.stack([np.cos(angles), np.sin(angles)], 1), atol=1e-6)
