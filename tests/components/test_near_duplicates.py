import numpy as np
import pytest
from scipy.spatial.distance import cdist

from components.transform.near_duplicates import likeness, search
from components.transform.split import HELD_OUT, TRAIN
from tests.pictures import as_jpeg, noisy, saved, scenes, washers
from tests.support import fashion, write_images


def numbers(dataset, side, of):
    return {int(row.name[:6].rstrip(".")) % of for row in dataset.used(side)}


def test_edited_copies_stay_with_their_originals_and_are_counted(tmp_path, read):
    originals = scenes(120)
    again, brighter, mirrored, smaller = np.split(originals, 4)
    copies = [
        *as_jpeg(again, 50),
        *(brighter * 0.8 + 45).astype(np.uint8),
        *mirrored[:, :, ::-1],
        *smaller[:, ::2, ::2] // 2 + smaller[:, 1::2, 1::2] // 2,
    ]
    dataset = read(write_images(tmp_path, [*originals, *copies]), holdout=0.4)
    held_out = numbers(dataset, HELD_OUT, 120)
    assert 33 < len(held_out) < 63
    assert not held_out & numbers(dataset, TRAIN, 120)
    (warning,) = dataset.warnings
    assert "Near-duplicates make up 120 of the 240 images" in warning


def test_many_frames_of_a_scene_are_one_picture_in_any_order(tmp_path, read):
    frames = noisy(np.tile(scenes(14), (40, 1, 1, 1)))
    dataset = read(saved(tmp_path / "a.npy", frames), holdout=0.4)
    assert not numbers(dataset, HELD_OUT, 14) & numbers(dataset, TRAIN, 14)
    assert "only 14 different pictures" in dataset.warnings[0]
    backwards = read(saved(tmp_path / "b.npy", frames[::-1]), holdout=0.4)
    assert backwards.fingerprint == dataset.fingerprint


def trousers():
    images, labels = fashion()
    return images[labels == "trouser"]


def colours():
    disc = np.hypot(*np.mgrid[-16:16, -16:16])[..., None] < 10
    return np.uint8([disc * c for c in ([200, 40, 40], [40, 200, 40], [40, 40, 200])])


@pytest.mark.parametrize("make", [trousers, lambda: washers(300), colours])
def test_look_alikes_stay_apart_and_their_copies_are_still_found(tmp_path, read, make):
    images = make()
    rows = read(saved(tmp_path / "a.npy", images, as_jpeg(images[:100], 90))).rows
    originals, copies = rows[: len(images)], rows[len(images) :]
    assert len({row.picture or row.name for row in originals}) >= 0.995 * len(images)
    assert all(
        a.picture and a.picture == b.picture for a, b in zip(originals, copies, strict=False)
    )


def test_the_forest_finds_what_a_full_search_does_with_few_comparisons(monkeypatch):
    random = np.random.default_rng(0)
    known = random.normal(0, 32, (20_000, 32)).clip(-110, 110).astype(np.int8)
    queries = known[:500] + random.integers(-8, 9, (500, 32), np.int8)
    compared, nearest = [], search.nearest
    monkeypatch.setattr(
        search, "nearest", lambda a, b, k: compared.append(len(a) * len(b)) or nearest(a, b, k)
    )
    found = search.in_tree(queries, known, 0)
    for seed in search.trees(len(known))[1:]:
        found = search.merged(found, search.in_tree(queries, known, seed))
    distances = cdist(queries, known)
    np.testing.assert_array_equal(found.places[:, 0], distances.argmin(1))
    np.testing.assert_allclose(found.distances[:, 0] * likeness.HASH_UNIT, distances.min(1), 1e-4)
    assert sum(compared) < 500 * 8 * 1024


def test_the_hash_that_models_store_never_changes():
    y, x = np.mgrid[:32, :32]
    grey = np.uint8([(x * y + 5 * x) % 200])
    assert likeness.hashes(grey)[0, ::4].tolist() == [17, -3, -42, 60, 19, 16, 3, 58]
