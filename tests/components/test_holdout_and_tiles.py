"""The user's own test images, and images that are cut into tiles."""

import numpy as np
import pytest

from components.transform import seen, split
from components.transform.split import HELD_OUT, TRAIN
from tests.pictures import as_jpeg, scenes
from tests.support import encoded, noise, pixels_by_name, skipped, write_images
from trainer.common.errors import InputError

pytestmark = pytest.mark.usefixtures("without_beam")

SCENES = scenes(60)


def names(dataset, side):
    return {row.name for row in dataset.used(side)}


def test_own_test_images_replace_the_split_and_their_copies_never_train(read, tmp_path):
    copies = np.concatenate([SCENES[40:42], as_jpeg(SCENES[42:44])])
    data = write_images(tmp_path / "data", np.concatenate([SCENES[:40], copies]))
    dataset = read(data, holdout=write_images(tmp_path / "test", SCENES[40:]))
    assert names(dataset, TRAIN) == {f"{n:05d}.png" for n in range(40)}
    assert names(dataset, HELD_OUT) == {f"holdout/{n:05d}.png" for n in range(20)}
    assert skipped(dataset) == {f"{n:05d}.png": "also in data.holdout" for n in range(40, 44)}
    (warning,) = dataset.warnings
    assert warning.startswith("Training leaves out 4 of the images")
    assert np.array_equal(pixels_by_name(dataset)["holdout/00019.png"], SCENES[59])

    earlier = seen.Seen.from_dataset(read(tmp_path / "test", holdout=0.01))  # it trained on them
    assert names(seen.followed(dataset, earlier), TRAIN) == names(dataset, TRAIN)


def test_a_test_folder_may_lie_inside_the_data(read, tmp_path):
    write_images(tmp_path / "train", SCENES[:40], "ab" * 20)
    dataset = read(tmp_path, holdout=write_images(tmp_path / "test", SCENES[40:], "ab" * 10))
    assert {name.split("/")[0] for name in names(dataset, TRAIN)} == {"train"}
    assert (len(dataset.used(HELD_OUT)), dataset.labels) == (20, {"a": 30, "b": 30})


def test_test_images_of_other_classes_are_refused(read, tmp_path):
    data = write_images(tmp_path / "data", SCENES[:40], "ab" * 20)
    with pytest.raises(InputError, match="none of the data's classes"):
        read(data, holdout=write_images(tmp_path / "test", SCENES[40:], "xy" * 10))


def test_tiles_keep_each_pixel_and_their_images_side(read, tmp_path):
    large = noise(20, (140, 100, 3))  # four tiles by three, with 6 and 2 px left at the edges
    large[0, 6:38, 2:66] = 200
    write_images(tmp_path, [*large, noise(1, (20, 90, 3))[0]], "ab" * 10 + "a")
    dataset = read(tmp_path, fit="tiles", size=32, holdout=0.3)
    assert (dataset.shape, len(dataset.used())) == ((32, 32, 3), 20 * 12 - 2)
    assert np.array_equal(pixels_by_name(dataset)["b/00001.png#66,38"], large[1, 38:70, 66:98])
    assert skipped(dataset) == {
        "a/00000.png#2,6": "a blank tile",
        "a/00000.png#34,6": "a blank tile",
        "a/00020.png": "smaller than a tile of 32×32 px",
    }
    training, held_out = (
        {name.split("#")[0] for name in names(dataset, s)} for s in (TRAIN, HELD_OUT)
    )
    assert held_out and not training & held_out
    assert len(split.distinct(dataset.used(HELD_OUT))) == len(dataset.used(HELD_OUT))
    assert any("label of its whole image" in warning for warning in dataset.warnings)


def test_a_thin_line_in_a_large_jpeg_survives(read, tmp_path):
    image = np.full((1280, 1280, 1), 180, np.uint8)
    image[:, 100] = 0
    (tmp_path / "a.jpg").write_bytes(encoded(image, "JPEG", quality=95))
    dataset = read(tmp_path, fit="tiles", size=128)
    (tile,) = pixels_by_name(dataset).values()  # the others with the line are its duplicates
    assert np.flatnonzero(tile[0] < 20).tolist() == [100]
    assert sum(row.kind == "blank" for row in dataset.rows) == 90


def test_classes_that_are_far_from_even_are_named(read, tmp_path):
    (warning,) = read(write_images(tmp_path, SCENES, "a" * 52 + "b" * 8)).warnings
    assert "a has 52 images and b has 8" in warning
