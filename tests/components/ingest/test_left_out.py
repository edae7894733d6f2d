"""Nothing is used or dropped without a word."""

import numpy as np
import pytest
from PIL import Image

from components.ingest.sources.base import EXCLUDED, is_excluded
from components.ingest.sources.find import find
from components.transform.dataset import Dataset
from tests.components.ingest.writers import put, tarred, zipped
from tests.support import encoded, noise, skipped, write_images

pytestmark = pytest.mark.usefixtures("without_beam")
IMAGES = noise(8)
MASKS = [np.uint8(np.tri(32, k=i)) * 255 for i in range(4)]


@pytest.mark.parametrize(
    "store",
    [
        put,
        lambda to, files: zipped(to / "a.zip", files),
        lambda to, files: tarred(to / "a.tar", files),
    ],
    ids=["folder", "zip", "tar"],
)
@pytest.mark.parametrize(
    ("image", "mask", "pattern"),
    [
        ("a (%d).png", "a (%d)_mask_1.png", "*_mask*"),
        ("%d.jpg", "%d.seg.png", "*.seg*"),
        ("img_%d.png", "mask_%d.png", "mask_*"),
        ("images/%d.jpg", "train_masks/%d.png", "train_masks"),
        ("%d.jpg", "%d.png", "*.png"),
    ],
)
def test_masks_are_noticed_and_the_advice_removes_them(tmp_path, read, store, image, mask, pattern):
    files = {image % i: encoded(IMAGES[i]) for i in range(4)}
    masks = {mask % i: encoded(IMAGES[4 + i]) for i in range(4)}
    path = store(tmp_path, files | masks)
    (warning,) = Dataset.load(read(path).folder).summary()["warnings"]
    assert f"data.exclude: ‹['{pattern}']›" in warning
    dataset = read(path, exclude=[pattern])
    assert {row.name for row in dataset.used()} == set(files)
    assert (skipped(dataset), dataset.warnings) == (dict.fromkeys(masks, EXCLUDED), [])


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("test/{y}/{i:03d}.png", "ground_truth/{y}/{i:03d}_mask.png"),
        ("{y}/{i}.jpg", "{y}/{i}.png"),
        ("{y}/scan{i}.png", "{y}/scan{i}_lesion.png"),
        ("images/{y}/{i}_training.png", "1st_manual/{i}_manual1.png"),
    ],
)
def test_plain_masks_are_left_out_and_make_no_class(tmp_path, read, image, mask):
    photos, masks = (
        {name.format(i=i, y="ab"[i % 2]): encoded(pixels[i]) for i in range(4)}
        for name, pixels in ((image, IMAGES), (mask, MASKS))
    )
    dataset = read(put(tmp_path, photos | masks))
    assert {row.name for row in dataset.rows if row.kind == "mask"} == set(masks)
    assert (dataset.labels, dataset.warnings) == ({"a": 2, "b": 2}, [])


def test_flat_images_stay_if_no_photo_goes_with_them(tmp_path, read):
    names = [f"{kind}/{i}.png" for kind in ("alpha", "beta") for i in range(4)]
    drawings = [*MASKS, *(np.maximum(one, one[::-1]) for one in MASKS)]
    put(tmp_path, dict(zip(names, map(encoded, drawings), strict=True)))
    assert read(tmp_path).labels == {"alpha": 4, "beta": 4}


def test_photographs_of_masks_are_not_masks(tmp_path, read):
    names = [f"{kind}/{kind}_{i}.png" for kind in ("mask", "hat") for i in range(4)]
    assert not read(put(tmp_path, dict(zip(names, map(encoded, IMAGES), strict=True)))).warnings


def test_an_excluded_file_may_change_and_a_pattern_that_matches_nothing_is_named(tmp_path, read):
    write_images(put(tmp_path, {"sync/state": "1"}), IMAGES)
    before = find(str(tmp_path), ["sync/"]).fingerprint
    put(tmp_path, {"sync/state": "22", "sync/more": ""})
    assert find(str(tmp_path), ["sync/"]).fingerprint == before
    (warning,) = read(tmp_path, exclude=["sync/", "*.PNG"]).warnings
    assert "‹*.PNG›, which matches no file" in warning


def test_brackets_in_a_pattern_are_a_set_of_characters_or_part_of_a_name():
    names = ["scans [2024]/1.png", "scans 4/1.png", "scans [2024]/1.jpg", "scans 5/1.png"]
    assert [name for name in names if is_excluded(name, ["scans [2024]/*.png"])] == names[:2]


def test_pages_of_another_size_are_listed_and_later_frames_are_mentioned(tmp_path, read):
    first, second, third = map(Image.fromarray, IMAGES[:3])
    more = {"save_all": True, "append_images": [second.resize((8, 8)), second]}
    put(tmp_path, {"a.tif": encoded(first, "TIFF", **more)})
    put(tmp_path, {"b.gif": encoded(third, "GIF", save_all=True, append_images=[second])})
    dataset = read(tmp_path)
    assert {row.name for row in dataset.used()} == {"a.tif", "a.tif#3", "b.gif"}
    assert "thumbnail" in skipped(dataset)["a.tif#2"]
    assert dataset.warnings == ["Of an animation, only the first frame is used (see ‹b.gif›)."]


def test_tiny_images_keep_their_size_with_a_warning(tmp_path, read):
    dataset = read(write_images(tmp_path, noise(3, (3, 2, 3))))
    assert dataset.shape == (3, 2, 3)
    assert "only 2×3 px" in dataset.warnings[0]
