import numpy as np
import pytest
import tensorflow_model_analysis as tfma
from scipy.spatial.distance import cdist

from components.evaluator.beam import BASELINE, CANDIDATE, FLOOR, Comparison, Pair
from components.evaluator.metrics import fid
from components.evaluator.tfma import analyse
from components.io.arrays import Described, write_arrays
from components.settings import BeamSettings

RANDOM = np.random.default_rng(0)
LABELS = np.array(["left", "ríght"] * 600)
REAL = (RANDOM.normal(size=(1200, 8)) + 10 * (LABELS == "left")[:, None]).astype(np.float32)
ONLY_LEFT = RANDOM.normal(10, 1, (1200, 8)).astype(np.float32)


def described(folder, features, labels, files, group_size=1):
    paths = [f"{folder}/{number}.npz" for number in range(files)]
    groups = np.arange(len(features)) // group_size
    arrays = {"features": features, "labels": labels, "groups": groups}
    for number, path in enumerate(paths):
        write_arrays(path, {name: np.split(one, files)[number] for name, one in arrays.items()})
    return Described.from_counts(dict.fromkeys(paths, len(features) // files))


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
    expected = fid.distance(fid.Moments.from_features(REAL), fid.Moments.from_features(ONLY_LEFT))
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


@pytest.mark.parametrize("block_rows", [pytest.param(4_000, marks=pytest.mark.slow), 70])
def test_pairwise_metrics_match_their_definitions(tmp_path, monkeypatch, block_rows):
    monkeypatch.setattr("components.io.arrays.BLOCK_ROWS", block_rows)
    random = np.random.default_rng(0)
    real, fake = random.normal(size=(300, 5)), random.normal(0.8, 0.7, (280, 5))
    labels = random.choice(["a", "b", "c"], 300)
    pair = Pair(
        described(tmp_path / "real", real, labels, 3),
        described(tmp_path / "fake", fake, np.full(280, "unknown"), 7),
    )
    comparison = Comparison({CANDIDATE: pair, FLOOR: pair})
    results = analyse(comparison, BeamSettings(), str(tmp_path / "evaluation"))

    between = cdist(fake, real)
    real_radii, fake_radii = (np.sort(cdist(x, x))[:, 5] for x in (real, fake))
    of_real = {"recall": (fake_radii > between.T).any(1), "coverage": between.min(0) < real_radii}
    inside = between < real_radii
    of_fake = {"precision": inside.any(1), "density": inside.sum(1) / 5}
    for columns, classes in ((of_real, labels), (of_fake, labels[between.argmin(1)])):
        for name, values in columns.items():
            assert results.overall[CANDIDATE][name] == pytest.approx(values.mean())
            for label, figures in results.by_class[CANDIDATE].items():
                assert figures[name] == pytest.approx(values[classes == label].mean())
    assert set(results.by_class[CANDIDATE]) == {"a", "b", "c"}

    def within(x):
        return ((x @ x.T / 5 + 1) ** 3)[~np.eye(len(x), dtype=bool)].mean()

    kid = within(real) + within(fake) - 2 * ((real @ fake.T / 5 + 1) ** 3).mean()
    assert results.overall[CANDIDATE]["kid"] == pytest.approx(kid, rel=1e-5)
    error = np.sqrt(
        sum(influence.var(ddof=1) / len(influence) for influence in fid.influences(real, fake))
    )
    assert results.overall[CANDIDATE]["frechet_error"] == pytest.approx(error)


def test_the_error_counts_a_groups_images_once(tmp_path):
    real, fake, labels = REAL[:100], ONLY_LEFT[:100], np.full(500, "")
    pair = Pair(
        *(
            described(tmp_path / name, one.repeat(5, 0), labels, 4, group_size=5)
            for name, one in (("real", real), ("fake", fake))
        )
    )
    found = analyse(
        Comparison({CANDIDATE: pair, FLOOR: pair}), BeamSettings(), str(tmp_path / "evaluation")
    )
    error = np.sqrt(sum(one.var(ddof=1) / 100 for one in fid.influences(real, fake)))
    assert found.overall[CANDIDATE]["frechet_error"] == pytest.approx(error, rel=0.03)


def test_rows_are_picked_across_files_in_the_order_asked_for(tmp_path):
    rows = np.random.default_rng(0).permutation(1200)[:50]
    picked = described(tmp_path, REAL, LABELS, 6).pick("features", rows)
    np.testing.assert_array_equal(picked, REAL[rows])
