import numpy as np
import pytest
import tensorflow_model_analysis as tfma

from components.evaluator.analysis import analyse
from components.evaluator.comparison import BASELINE, CANDIDATE, Comparison, Pair
from components.evaluator.describe import Described, write_arrays
from components.evaluator.maths import frechet
from components.settings import BeamSettings

RANDOM = np.random.default_rng(0)
LABELS = np.array(["left", "ríght"] * 600)
REAL = (RANDOM.normal(size=(1200, 8)) + 10 * (LABELS == "left")[:, None]).astype(np.float32)
ONLY_LEFT = RANDOM.normal(10, 1, (1200, 8)).astype(np.float32)


def described(folder, features, labels, files):
    paths = [f"{folder}/{number}.npz" for number in range(files)]
    for path, some, names in zip(
        paths, np.split(features, files), np.split(labels, files), strict=True
    ):
        write_arrays(path, {"features": some, "labels": names})
    return Described(paths, len(features))


def analysed(folder, files=1, beam=()):
    real = described(folder / "real", REAL, LABELS, files)
    unlabelled = np.full(1200, "")
    pairs = {
        CANDIDATE: Pair(real, described(folder / "fake", ONLY_LEFT, unlabelled, files)),
        BASELINE: Pair(real, described(folder / "served", REAL + 1, unlabelled, files)),
    }
    return analyse(Comparison(pairs), BeamSettings(args=beam), str(folder / "evaluation"))


def test_tfma_computes_slices_and_reads_back_the_metrics(tmp_path):
    results = analysed(tmp_path)
    expected = frechet.distance(frechet.Moments.of(REAL), frechet.Moments.of(ONLY_LEFT))
    assert results.overall[CANDIDATE]["frechet"] == pytest.approx(expected, rel=1e-9)
    assert results.overall[BASELINE]["frechet"] == pytest.approx(8, rel=1e-5)
    left, right = (results.by_class[CANDIDATE][label] for label in ("left", "ríght"))
    assert (left["samples"], left["real_images"], right["coverage"]) == (1200, 600, 0)
    assert left["coverage"] > 0.9

    loaded = tfma.load_eval_result(str(tmp_path / "evaluation"), model_name=CANDIDATE)
    assert loaded.get_metrics_for_slice()["frechet"]["doubleValue"] == pytest.approx(expected)


def test_the_figures_do_not_depend_on_blocks_or_workers(tmp_path):
    one = analysed(tmp_path / "one")
    many = analysed(
        tmp_path / "many", 6, ["--direct_num_workers=3", "--direct_running_mode=multi_threading"]
    )
    assert many.overall[CANDIDATE] == pytest.approx(one.overall[CANDIDATE], rel=1e-9)
