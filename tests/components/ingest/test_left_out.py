"""Nothing is used or dropped without a word."""

import pytest
from PIL import Image

from components.ingest.sources.base import EXCLUDED, is_excluded
from components.ingest.sources.find import find
from components.transform.dataset import Dataset
from tests.components.ingest.writers import put, tarred, zipped
from tests.support import encoded, noise, skipped, write_images

pytestmark = pytest.mark.usefixtures("without_beam")
IMAGES = noise(8)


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
    assert f"data.exclude: ['{pattern}']" in warning
    dataset = read(path, exclude=[pattern])
    assert {row.name for row in dataset.used()} == set(files)
    assert (skipped(dataset), dataset.warnings) == (dict.fromkeys(masks, EXCLUDED), [])


def test_photographs_of_masks_are_not_masks(tmp_path, read):
    names = [f"{kind}/{kind}_{i}.png" for kind in ("mask", "hat") for i in range(4)]
    assert not read(put(tmp_path, dict(zip(names, map(encoded, IMAGES), strict=True)))).warnings


def test_an_excluded_file_may_change_and_a_pattern_that_matches_nothing_is_named(tmp_path, read):
    write_images(put(tmp_path, {"sync/state": "1"}), IMAGES)
    before = find(str(tmp_path), ["sync/"]).fingerprint
    put(tmp_path, {"sync/state": "22", "sync/more": ""})
    assert find(str(tmp_path), ["sync/"]).fingerprint == before
    (warning,) = read(tmp_path, exclude=["sync/", "*.PNG"]).warnings
    assert "'*.PNG', which matches no file" in warning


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
    assert dataset.warnings == ["Of an animation, only the first frame is used (see b.gif)."]


def test_tiny_images_keep_their_size_with_a_warning(tmp_path, read):
    dataset = read(write_images(tmp_path, noise(3, (3, 2, 3))))
    assert dataset.shape == (3, 2, 3)
    assert "only 2×3 px" in dataset.warnings[0]
