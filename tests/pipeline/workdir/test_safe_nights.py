"""Two nights under approval, with secrets in every setting that takes one, and then `clean`."""

import base64
import html
import io
import json
import re
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from fastapi.testclient import TestClient
from PIL import Image

from components.data_check import statistics
from components.io import model_folder, seen_list
from components.registry.decisions import promote
from components.registry.folder import ServingFolder
from pipeline.serve import app
from pipeline.serve.models import Models
from tests import nights, servers
from tests.pipeline.test_secrets import SECRET_ARGS
from tests.support import fashion, statuses, write_images
from trainer.common.names import withheld

IMAGES = fashion()[0][:300, 6:22, 6:22]  # at the size of training, so that they can be looked for


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    write_images(home / "images", IMAGES, np.array(["a", "b"] * 150))
    for path in list(home.glob("images/*/*")):
        path.rename(path.with_stem(f"Patient {path.stem}"))
    shutil.copy(home / "images/a/Patient 00000.png", home / "images/b/Patient's again.png")
    Image.open(home / "images/a/Patient 00002.png").save(home / "images/a/Patient.jpg", quality=98)
    for name in ("a/Patient <7>›.png", "a/Patient left out.png", "Patients.xlsx"):
        (home / "images" / name).write_bytes(b"no image")
    args = [*(arg for some in SECRET_ARGS for arg in some), "--own_password=Planted"]
    config = nights.TINY.replace("steps: 2,", "conditional: true, steps: 2,")
    config = config.replace("size: 16,", "size: 16, exclude: [Patient left out.png, Patient 9],")
    with servers.webhook() as webhook:
        (home / "shop.yaml").write_text(f"{config}webhook: {webhook.url}\nbeam: {{args: {args}}}")
        flags = ["--set=serving.approval=true", "--verbose", "--json"]
        first = nights.wgan("run", "shop.yaml", *flags, cwd=home)
        assert first.returncode == 0, first.stderr[-3000:]
        staged = contents(home / "wgan-work/serving")
        # A person promotes the first model once the second night has looked for a baseline.
        night = nights.Night("run", "shop.yaml", "--set=train.seed=1", "--json", cwd=home)
        looks = "wgan-work/artifacts/shop/ServedModel/model/*/served.json"
        before = set(home.glob(looks))
        while night.process.is_alive() and not set(home.glob(looks)) - before:
            time.sleep(0.02)
        promote(ServingFolder(str(home / "wgan-work/serving/shop")), first.json["run_id"])
        second = night.outcome()
        written = contents(home / "wgan-work")
        nights.wgan_json("sample", "--per-class=2", "--out=out/samples", cwd=home)
        nights.wgan_json("clean", cwd=home)
        cleaned = contents(home / "wgan-work")
        third = nights.wgan_json("run", "shop.yaml", "--set=train.seed=1", cwd=home)
        refused = nights.wgan("run", "shop.yaml", "--set=data.max_unreadable=0", cwd=home)
    return SimpleNamespace(**locals())


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def with_real_images(files):
    """Those that hold one's bytes, or show one in an embedded picture."""
    rows = {image[8].tobytes() for image in IMAGES if len(set(image[8].ravel())) > 12}
    wanted = re.compile(b"|".join(map(re.escape, rows)))

    def pixels(content):
        for text in re.findall(rb"image/png;base64,([\w+/=]+)", content):
            yield Image.open(io.BytesIO(base64.b64decode(text))).convert("L").tobytes()

    return {
        path.name
        for path, content in files.items()
        if path.suffix != ".safetensors" or "decoded" in path.parts
        if any(map(wanted.search, (content, *pixels(content))))
    }


def test_no_secret_is_in_anything_that_a_run_writes_or_says(week):
    assert {"metadata.sqlite", "manifest.json", "report.html"} <= {p.name for p in week.written}
    assert not [path for path, content in week.written.items() if b"Planted" in content]
    assert "Planted" not in str([week.first, week.second, week.webhook.told])


def test_no_images_name_is_served_or_posted_and_the_work_folder_keeps_them(week):
    left = week.staged | contents(week.home / "wgan-work/serving") | contents(week.home / "out")
    assert {"manifest.json", "report.html", "manifest.csv"} <= {path.name for path in left}
    assert not [path for path, content in left.items() if b"Patient" in content]
    assert "Patient" not in str(week.webhook.told)
    assert "1 of the 303 images" in week.webhook.told[-1]["error"]
    (record,) = week.home.glob(f"wgan-work/serving/shop/runs/{week.first.json['run_id']}.json")
    assert json.loads(record.read_text())["data"]["skip_counts"]["duplicate"] == 1

    result = week.first.json
    kept = week.refused.stderr, result["warnings"], result["data"]["skipped"]
    assert all("Patient" in str(one) for one in (*kept, week.written[Path(result["report"])]))


def test_a_version_holds_no_hash_of_an_image_and_no_extreme_that_one_sets(week):
    version = week.home / "wgan-work/serving/shop/1"
    seen = seen_list.load(seen_list.find_list(str(version)))
    hashes = [one[0].tobytes() for one in (seen.content, seen.tokens)]
    assert not [one for one in hashes if any(one in file for file in contents(version).values())]
    stored = statistics.load(str(version / model_folder.DATA_STATISTICS))
    assert not [one for one in stored.datasets[0].features if one.HasField("num_stats")]


def test_a_run_that_states_no_approval_stages_its_model_too(week):
    assert [told["event"] for told in week.webhook.told] == ["verdict"] * 3 + ["failed"]
    assert week.webhook.told[1]["staged"] == week.second.json["run_id"]


def test_a_model_is_judged_again_when_the_served_one_changes_under_its_run(week):
    assert "judged again" in week.second.stderr
    result = week.second.json
    assert (result["baseline_version"], statuses(result["checks"])["baseline"]) == (1, "passed")
    assert b"Served version 1" in week.written[Path(result["report"])]


def test_the_staged_page_says_what_is_off_or_loosened_and_what_the_report_warned_of(week):
    serving = ServingFolder(str(week.home / "wgan-work/serving/shop"))
    page = html.unescape(TestClient(app.create(Models(serving))).get("/staged").text)
    assert re.search(r"Loosened: quality, baseline.* Turned off: second_opinion, realism", page)
    assert week.second.json["warnings"]
    assert all(withheld(warning) in page for warning in week.second.json["warnings"])


def test_the_serving_folder_keeps_reports_but_no_real_image(week):
    served = {path: content for path, content in week.written.items() if "serving" in path.parts}
    assert b"Candidate" in served[week.home / "wgan-work/serving/shop/1/report.html"]
    assert "report.html" in {path.name for path in week.staged}
    assert with_real_images(week.staged | served) == set()


def test_clean_leaves_no_real_image_and_nothing_that_looks_damaged(week):
    assert "report.html" in with_real_images(week.written)
    assert with_real_images(week.cleaned) == set()
    assert week.third["unchanged"]
    assert not [warning for warning in week.third["warnings"] if "damaged" in warning]
