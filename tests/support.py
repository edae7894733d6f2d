"""Small data sets, and ways to run the product, that many tests share."""

import functools
import io
import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from components.results import RunRecord
from pipeline.sample import ARCHIVE
from trainer import recipe
from trainer.networks.catalog import NEWEST
from trainer.settings import TrainSettings

ROOT = Path(__file__).parents[1]
AUGMENTATIONS = ("color", "translation", "cutout")


@functools.cache
def fashion():
    """The bundled sample as (uint8 [12000, 28, 28, 1], label names)."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        names = archive.namelist()
        images = [np.asarray(Image.open(io.BytesIO(archive.read(name)))) for name in names]
    return np.stack(images)[..., None], np.array([name.split("/")[0] for name in names])


def noise(count, shape=(16, 16, 3), seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, *shape), np.uint8)


def encoded(pixels, kind="PNG", **options):
    buffer = io.BytesIO()
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.squeeze(pixels))
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def write_images(folder, images, labels=None):
    for index, image in enumerate(images):
        path = Path(folder, "" if labels is None else labels[index], f"{index:05d}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(encoded(image))
    return str(folder)


def tiny(**changes):
    """Settings under which a step takes milliseconds."""
    small = {"steps": 6, "steps_per_call": 2, "batch_size": 8, "width": 4, "latent_size": 8}
    plain = {"device": "cpu", "critic_steps": 1, "augment": (), "features": "none"}
    return TrainSettings(**small | plain | changes)


def wgan(*arguments, cwd=None, **options):
    command = [sys.executable, "-m", "wgan", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, **options)


def wgan_json(*arguments, code=0, **options):
    done = wgan(*arguments, "--json", **options)
    assert done.returncode == code, done.stderr + done.stdout[:3000]
    return json.loads(done.stdout)


def skip_if_refused(package, output):
    """For a failed download: only the server's refusal is a reason to skip."""
    if refusal := re.search(r"\b40[34]\b[^.\n]*", output):
        pytest.skip(f"{package} is refused here: {refusal[0]}")


def require_tool(name, proof):
    """`make test-slow` fetches it into .tools, where `proof` is then a file of it."""
    if not (ROOT / ".tools" / name / proof).exists():
        log = ROOT / f".tools/{name}.log"
        said = log.read_text() if log.exists() else "`make test-slow` fetches it"
        skip_if_refused(name, said)
        pytest.fail(f".tools/{name} is missing: {said[-2000:]}")


def settings_flags(**settings):
    """`train__steps=3` becomes `--set=train.steps=3`."""
    return [f"--set={key.replace('__', '.')}={value}" for key, value in settings.items()]


def statuses(checks):
    rows = (check if isinstance(check, dict) else vars(check) for check in checks)
    return {row["name"]: row["status"] for row in rows}


def failed(checks):
    return {name for name, status in statuses(checks).items() if status == "failed"}


def pixels_by_name(dataset):
    from components.io import image_records

    shards = {
        chunk: list(image_records.read(f"{dataset.folder}/{chunk}"))
        for chunk in {r.chunk for r in dataset.used()}
    }
    return {row.name: shards[row.chunk][row.position].pixels for row in dataset.used()}


def skipped(dataset):
    return {file["path"]: file["reason"] for file in dataset.summary()["skipped"]}


def run_record(**changes):
    """The record of a run that was blessed and pushed."""
    data = {"used": 9, "train": 6, "held_out": 3, "shape": [16, 16, 1], "fingerprint": "0f"}
    fields = {
        "run_id": "1",
        "verdict": "blessed",
        "metrics": {"extractor": "resnet18", "samples": 3, "frechet": 2.0, "floor": 1.0},
        "checks": [],
        "turned_off": [],
        "report": "report.html",
        "pushed_version": 1,
        "training": {"steps": 5, "resumed_from_step": 0, "interventions": []},
        "data": data | {"labels": {}, "skipped": []},
        "config": {"name": "shoes"},
        "versions": {},
        "code_version": "0",
        "runner": "local",
    }
    absent = ("why_not_pushed", "baseline_version", "model", "candidate", "sample_grid")
    return RunRecord(**dict.fromkeys(absent) | fields | changes)


def networks_of(settings, shape, classes=0):
    """Without feature critics, and with the sizes that a CPU would get."""
    from trainer import pair

    return pair.from_recipe(recipe.choose(settings, shape, 0, "cpu"), shape, classes, "float32")


def designs():
    """Each built-in network with each of its generations."""
    return [(name, n) for name, newest in NEWEST.items() for n in range(1, newest + 1)]
