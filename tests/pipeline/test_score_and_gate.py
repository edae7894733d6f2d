from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import wgan
from components.evaluator.extractors import catalog, extractor
from components.evaluator.metrics import fid
from components.settings import CHECK_NAMES, GateSettings
from tests import nights
from tests.pictures import as_jpeg, noisy
from tests.support import failed, fashion, statuses, write_images

QUICK = ["--set=gate.extractor=resnet18", "--set=gate.samples=60"]
ONLY_COPIES = {"gate.skip": [name for name in CHECK_NAMES if name != "memorization"]}
IMAGES, LABELS = fashion()


def test_score_takes_both_collections_whole_and_at_the_smaller_size(tmp_path):
    larger = IMAGES[:70].repeat(2, 1).repeat(2, 2)
    fake = IMAGES[[100] * 10 + list(range(100, 160))]
    write_images(tmp_path / "real", [*larger, *IMAGES[70:80]], LABELS)
    np.save(tmp_path / "fake.npy", fake)
    result = nights.wgan_json("score", "real", "fake.npy", *QUICK, cwd=tmp_path)
    metrics, (warning,) = result["metrics"], result["warnings"]
    assert "typically 56×56 px and the generated ones 28×28, so both are scored at 28×28" in warning

    shrunk = (Image.fromarray(x[..., 0]).resize((28, 28), Image.Resampling.LANCZOS) for x in larger)
    real = [*map(np.atleast_3d, shrunk), *IMAGES[70:80]]
    features = extractor.load(catalog.settle(GateSettings(extractor="resnet18")))
    expected = fid.distance(*(fid.Moments.from_features(features(some)) for some in (real, fake)))
    assert metrics["frechet"] == pytest.approx(expected, rel=1e-4)
    assert (metrics["real_images"], metrics["samples"], metrics["floor_samples"]) == (80, 70, 40)
    assert set(metrics["by_class"]) == set(LABELS)


def test_gate_finds_copies_of_any_image_in_the_data(tmp_path):
    np.save(tmp_path / "data.npy", IMAGES[:600])
    write_images(tmp_path / "samples", IMAGES[:600:3])
    result = nights.wgan_json("gate", "samples", "--data", "data.npy", *QUICK, cwd=tmp_path, code=3)
    assert "memorization" in failed(result["checks"])
    assert result["metrics"]["copies"] == 1
    assert statuses(result["checks"])["finite"] == "not_run"


def test_gate_with_a_holdout_and_a_baseline_as_arrays(tmp_path):
    result = wgan.gate(
        tf.constant(IMAGES[2000:2400]),
        data=(IMAGES[:1000], LABELS[:1000]),
        holdout=list(IMAGES[1000:1200]),
        baseline=IMAGES[3000:3100] // 4,
        settings={"gate": {"extractor": "resnet18"}, "gate.samples": 60},
        workdir=tmp_path,
    )
    assert (result.verdict, statuses(result.checks)["baseline"]) == ("blessed", "passed")
    assert result.metrics.frechet < result.metrics.baseline
    page = Path(result.report).read_text()
    assert "1,000 for training and 200 held out" in page
    assert "ankle-boot" in page


@pytest.mark.parametrize("holdout", [pytest.param(None, marks=pytest.mark.slow), "test"])
def test_twins_in_the_data_excuse_no_copies(tmp_path, holdout):
    write_images(tmp_path / "d/train", IMAGES[:700])
    write_images(tmp_path / "d/test", IMAGES[700:900])
    write_images(tmp_path / "d/again", as_jpeg(IMAGES[:900:4]))
    result = wgan.gate(
        np.concatenate([as_jpeg(IMAGES[:150], 70), IMAGES[2000:2850]]),
        data=tmp_path / "d",
        holdout=holdout and tmp_path / "d" / holdout,
        settings=ONLY_COPIES,
        workdir=tmp_path / "work",
    )
    (check,) = (check for check in result.checks if check.name == "memorization")
    assert (check.status, check.value) == ("failed", pytest.approx(0.15, abs=0.03))
    assert check.limit < 0.08


def test_a_hundred_frames_of_a_scene_hide_no_copy_of_it(tmp_path):
    frames = noisy(np.repeat(IMAGES[:3], 100, 0))
    result = wgan.gate(
        np.concatenate([noisy(np.repeat(IMAGES[:3], 20, 0), seed=1), IMAGES[2000:2340]]),
        data=np.concatenate([frames, IMAGES[3:500]]),
        holdout=IMAGES[500:700],
        settings=ONLY_COPIES,
        workdir=tmp_path,
    )
    assert result.metrics.copies == pytest.approx(0.15, abs=0.03)
