import json
import zipfile
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from components.ingest import index
from components.ingest.index import Row
from components.io import image_records, model_folder
from components.served_model.snapshot import Served
from components.training.run import training_data
from components.transform.export import export, file_names
from components.transform.fit import fit
from components.transform.split import HELD_OUT, TRAIN
from tests.support import encoded, noise, pixels_by_name, write_images
from trainer.common.errors import InputError


def held_out(dataset):
    return {row.name for row in dataset.used(HELD_OUT)}


def test_an_image_keeps_its_split_as_the_data_grows_and_the_size_changes(tmp_path, read):
    images = noise(900)
    before = held_out(read(write_images(tmp_path / "small", images[:600])))
    after = held_out(read(write_images(tmp_path / "large", images), size=24, color="gray"))
    assert 65 < len(before) < 115
    assert {name for name in after if name < "00600"} == before


def test_the_fingerprint_follows_content_and_labels_but_not_file_names(tmp_path, read):
    images = noise(6)
    fingerprints = [
        read(write_images(tmp_path / str(number), *arguments)).fingerprint
        for number, arguments in enumerate(
            [(images,), (images[::-1],), (images[1:],), (images, "aaabbb")]
        )
    ]
    assert fingerprints[0] == fingerprints[1]
    assert len(set(fingerprints)) == 3


@pytest.mark.parametrize(
    ("shapes", "expected"),
    [
        ([(28, 28, 1)] * 2, (28, 28, 1)),
        ([(20, 40, 3)] * 2, (20, 40, 3)),
        ([(28, 28, 1), (30, 30, 3)], (64, 64, 3)),
        ([(40, 65, 1)] * 2, (64, 64, 1)),
    ],
)
def test_size_and_colour_are_chosen_from_the_images(tmp_path, read, shapes, expected):
    images = [noise(1, shape, seed)[0] for seed, shape in enumerate(shapes)]
    dataset = read(write_images(tmp_path, images))
    assert {pixels.shape for pixels in pixels_by_name(dataset).values()} == {expected}


def test_crop_pad_and_stretch():
    bands = np.repeat(np.uint8([[[0], [100], [200]]]), 60, 1).repeat(60, 0)  # 60 × 180
    cropped, padded, stretched = (
        fit(bands, (18, 18, 1), how)[..., 0] for how in ("crop", "pad", "stretch")
    )
    assert cropped[9, [3, 9, 14]].tolist() == [100, 100, 100]
    assert stretched[0, [2, 9, 15]].tolist() == padded[9, [2, 9, 15]].tolist() == [0, 100, 200]
    assert padded[:6].min() == padded[12:].min() == 255


def test_resizing_does_not_alias(tmp_path, read):
    stripes = np.tile(np.uint8([0, 255]), (1000, 501))
    (pixels,) = pixels_by_name(read(write_images(tmp_path, [stripes]), size=32)).values()
    np.testing.assert_allclose(pixels, 127.5, atol=2)


def test_export_mirrors_the_source_and_stays_inside_its_folder(tmp_path, read):
    images = noise(3)
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        for name, image in zip(["a/b.jpg", "../up.png", "/root.png"], images, strict=True):
            archive.writestr(name, encoded(image))
    export(read(tmp_path / "odd.zip"), str(tmp_path / "out"))
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*.png")}
    assert written == {"out/a/b.png", "out/_/up.png", "out/root.png"}
    np.testing.assert_array_equal(Image.open(tmp_path / "out/a/b.png"), images[0])


def test_a_source_sorted_by_class_gives_shards_of_every_class(tmp_path, read):
    images, labels = noise(1536, (8, 8, 1)), np.repeat(["a", "b", "c"], 512)
    np.savez(tmp_path / "sorted.npz", images=images, labels=labels)
    dataset = read(tmp_path / "sorted.npz")
    for shard in dataset.shards(TRAIN):
        counts = Counter(record.label for record in image_records.read(shard))
        assert len(counts) == 3 and min(counts.values()) > 0.28 * counts.total()
    stored = pixels_by_name(dataset)
    np.testing.assert_array_equal([stored[name] for name in sorted(stored)], images)


def test_an_index_without_kinds_still_tells_its_duplicates(tmp_path):
    rows = [
        ["a.png", "", "", False, "", 0, "0f"],
        ["b.png", "", "duplicate of a.png", False, "", 1, "0f"],
        ["c.txt", "", "no image", False, ""],
    ]
    (tmp_path / "index.json").write_text(json.dumps({"format": 2, "rows": rows}))
    assert [row.kind for row in index.load(str(tmp_path))] == ["", "duplicate", ""]


def test_export_keeps_each_name_unless_two_images_would_share_it():
    expected = {
        "cell.png": "cell.png",
        "cell.jpg": "cell.jpg.png",
        "leaf.jpg": "leaf.png",
        "two.jpg": "two.jpg.png",
        "two.tif": "two.tif.png",
        "rows/007": "rows/007.png",
    }
    names = file_names([Row(name) for name in expected])
    assert {row.name: name for row, name in names.items()} == expected


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        (np.zeros((14, 16, 16, 3), np.uint8), "They are blank"),
        (noise(3)[[0] * 12 + [1, 2]], "They are one picture"),
        (np.tile(noise(6), (3, 1, 1, 1)), "copies of itself"),
    ],
)
def test_a_collection_of_mostly_duplicates_is_refused(tmp_path, read, without_beam, images, cause):
    with pytest.raises(InputError, match=rf"of the {len(images)} images are duplicates.*{cause}"):
        read(write_images(tmp_path, images))


def test_strips_keep_their_shape_and_a_crop_that_drops_most_is_named(tmp_path, read, without_beam):
    folder = write_images(tmp_path, noise(3, (32, 352, 3)))
    assert (read(folder).shape, read(folder).warnings) == ((24, 256, 3), [])
    assert "91% of the usual image is cut off" in read(folder, size=32).warnings[0]


def test_classes_of_one_image_are_taken_for_ids(tmp_path, read, without_beam):
    dataset = read(write_images(tmp_path, noise(24), [f"x{n}" for n in range(24)]))
    assert (dataset.labels, "they look like ids" in dataset.warnings[0]) == ({}, True)


def test_an_id_that_means_a_photo_and_its_mask_gives_the_photo(tmp_path, read, without_beam):
    for number, image in enumerate(noise(6)):
        (tmp_path / f"{number}.bmp").write_bytes(encoded(image, "BMP"))
        (tmp_path / f"{number}.png").write_bytes(encoded(np.tri(16, k=number, dtype="u1") * 255))
    (tmp_path / "a.csv").write_text("id,label\n" + "".join(f"{n},{n % 2}\n" for n in range(6)))
    assert {row.name for row in read(tmp_path / "a.csv").used()} == {f"{n}.bmp" for n in range(6)}


def test_a_served_models_classes_keep_their_names_and_numbers(tmp_path, read, without_beam):
    dataset = read(write_images(tmp_path / "d", noise(6), ["cat", "1", "new"] * 2))
    model_folder.write(str(tmp_path), model_folder.DESCRIPTION, {"labels": ["gone", "Cat", "1.0"]})
    data = training_data(dataset, Served(str(tmp_path)))
    assert data.labels == ("gone", "Cat", "1.0", "new")
    assert data.label_numbers(["1", "cat", "new"]).numpy().tolist() == [2, 1, 3]
