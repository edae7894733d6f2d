import logging
import unicodedata
import zipfile

import numpy as np
import pytest

from components.ingest import labels, layout
from components.ingest.index import Row
from tests.components.ingest.writers import put, table, zipped
from tests.support import encoded, noise, skipped, write_images

pytestmark = pytest.mark.usefixtures("without_beam")
IMAGES = noise(12)


@pytest.mark.parametrize(
    ("names", "classes"),
    [
        ("cat/1 dog/2020/2", "cat dog"),
        ("export/cat/1 export/dog/2", "cat dog"),
        ("only/1 only/2", "- -"),
        ("1 2 a/3 b/4", "- - - -"),
        ("cover" + " a/1 b/2" * 10, "-" + " a b" * 10),
        ("train/1 valid/2 test/3", "- - -"),
        ("train2017/1 val2017/2", "- -"),
        ("Training/a/1 Training/b/2 Testing/a/3", "a b a"),
        ("train/a/1 train/b/2 test1/3", "a b -"),
        ("seg_train/seg_train/a/1 seg_train/seg_train/b/2 seg_pred/seg_pred/3", "a b -"),
        ("train/a/images/1 train/b/images/2 val/images/3", "a b -"),
        ("train/train/1 train/bus/2 test/train/3 test/bus/4", "train bus train bus"),
        ("train/1 bus/2", "train bus"),
        ("freight_train/1 steam_train/2", "freight_train steam_train"),
        ("test_tube/1 beaker/2", "test_tube beaker"),
        ("images_001/images/1 images_002/images/2", "- -"),
        ("skin_part_1/a/1 skin_part_2/b/2", "a b"),
        ("00000/1 00001/2", "00000 00001"),
        ("class_1/1 class_2/2", "class_1 class_2"),
        ("cat_images/1 dog_images/2", "cat_images dog_images"),
        ("100CANON/1 101CANON/2", "- -"),
        ("DCIM/100APPLE/1 DCIM/101CLOUD/2", "- -"),
        ("2021-03-04/1 2021-03-05/2", "- -"),
        ("upload/1/1 upload/2/2", "- -"),
        ("images/1/1 images/2/2", "1 2"),
        ("Export/a/1 Export-2/b/2", "a b"),
        ("images/1 masks/1", "- -"),
        ("input/1 gt/1", "- -"),
        ("train/a/1 test/b/2 ground_truth/b/2", "a b -"),
        ("mask/1 hat/2", "mask hat"),
        ("photos/1 drawings/2", "photos drawings"),
        ("x-000.tar/1 x-001.tar/2", "- -"),
        ("x-000.tar/a/1 x-001.tar/b/2", "a b"),
        ("cats.zip/1 dogs.zip/2", "cats.zip dogs.zip"),
        ("n01440764.tar/1 n01443537.tar/2", "n01440764.tar n01443537.tar"),
    ],
)
def test_classes_are_told_from_storage(names, classes):
    rows = labels.decide([Row(name) for name in names.split()], {}).rows
    assert [row.label or "-" for row in rows] == classes.split()


def test_folders_of_a_thousand_are_storage():
    assert layout.infer_layout({"00000": 1000, "01000": 1000, "02000": 17}).classes == {}


def test_one_line_says_what_was_decided_and_counts_agree(tmp_path, read, caplog):
    write_images(tmp_path / "train", IMAGES[:8], ["fern", "moss"] * 4)
    write_images(tmp_path / "val", IMAGES[6:], ["fern", "moss"] * 3)
    with caplog.at_level(logging.INFO, "wgan"):
        dataset = read(tmp_path)
    ingest, transform = (record.stage[1] for record in caplog.records if hasattr(record, "stage"))
    assert ingest == "14 images read; 2 classes from the folders below train, val: fern, moss"
    assert "2 files skipped" in transform
    assert len(skipped(dataset)) == 2
    assert not dataset.warnings


def stated(names):
    return table(["filename", "label"], names.items())


def test_class_folders_outrank_a_table_that_disagrees(tmp_path, read):
    write_images(tmp_path, IMAGES[:4], "aabb")
    guesses = {"a/00000.png": "a", "a/00001.png": "b", "b/00002.png": "b", "b/00003.png": "b"}
    dataset = read(put(tmp_path, {"predictions.csv": stated(guesses)}))
    assert dataset.labels == {"a": 2, "b": 2}
    assert "‹predictions.csv› gives other labels" in dataset.warnings[0]
    assert [*skipped(dataset)] == ["predictions.csv"]
    (tmp_path / "predictions.csv").rename(tmp_path / "metadata.csv")
    assert read(tmp_path).labels == {"a": 1, "b": 3}


def test_a_table_that_only_numbers_the_class_folders_changes_nothing(tmp_path, read):
    before = read(write_images(tmp_path, IMAGES[:2], "ab")).fingerprint
    put(tmp_path, {"metadata.csv": stated({"a/00000.png": 0, "b/00001.png": 1})})
    assert read(tmp_path).fingerprint == before


def test_a_kaggle_download_labels_its_training_images_only(tmp_path, read):
    write_images(tmp_path / "train", IMAGES[:4])
    write_images(tmp_path / "test", IMAGES[4:])
    ids = [f"{i:05d}" for i in range(8)]
    tables = {
        "train.csv": table(["id", "breed"], zip(ids, "aabb", strict=False)),
        "sample_submission.csv": table(["id", "label"], ((one, "a") for one in ids)),
    }
    dataset = read(put(tmp_path, tables))
    assert {row.name[:5] for row in dataset.used() if row.label} == {"train"}
    assert dataset.labels == {"a": 2, "b": 2}
    assert "no class for 8 of the 12 images" in dataset.warnings[0]
    assert not read(tmp_path, exclude="test").warnings
    assert not read(tmp_path, labels="none").warnings


NAMES = ["café", "b", "c", "d"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("metadata.csv", stated(dict(zip([f"{n}.png" for n in NAMES], "aabb", strict=True)))),
        ("train.csv", table(["id", "breed"], zip(NAMES, "aabb", strict=True))),
        ("train.csv", table(["breed", "id"], zip("aabb", NAMES, strict=True))),
        (
            "train.csv",
            table(["", "id", "breed", ""], zip("0123", NAMES, "aabb", "    ", strict=True)),
        ),
    ],
    ids=["paths", "ids", "ids last", "unnamed columns"],
)
def test_a_table_labels_files_that_macos_named(tmp_path, read, name, content):
    files = [unicodedata.normalize("NFD", f"{one}.png") for one in NAMES]
    put(tmp_path, dict(zip(files, map(encoded, IMAGES), strict=False)) | {name: content})
    assert read(tmp_path).labels == {"a": 2, "b": 2}


def test_nan_and_spaces_make_no_class(tmp_path, read):
    write_images(tmp_path, IMAGES[:3])
    lines = b'{"file_name": "00000.png", "label": "a"}\n{"file_name": "00001.png", "label": NaN}'
    put(tmp_path, {"metadata.jsonl": lines, "00002.json": b'{"label": " a "}'})
    assert read(tmp_path).labels == {"a": 2}


def test_a_broken_dataset_json_is_a_warning(tmp_path, read):
    write_images(tmp_path, IMAGES[:2])
    dataset = read(put(tmp_path, {"dataset.json": b'{"labels": [["00000.png", 1],]}'}))
    assert "Labels may be lost: ‹dataset.json› is not JSON" in dataset.warnings[0]


def test_a_table_of_boxes_gives_no_labels(tmp_path, read):
    write_images(tmp_path, IMAGES[:2])
    boxes = [(f"0000{i}.png", kind) for i in range(2) for kind in ("cat", "dog")]
    dataset = read(put(tmp_path, {"boxes.csv": table(["filename", "class"], boxes)}))
    assert not dataset.labels
    assert "several labels from ‹boxes.csv›" in dataset.warnings[0]


def test_flags_for_many_findings_are_no_classes_in_any_split(tmp_path, read):
    flags = np.eye(12, 5, dtype=np.uint8)
    splits = {"val": slice(0, 4), "train": slice(4, 12)}  # the first is one-hot by chance
    arrays = {"images": IMAGES, "labels": flags}
    np.savez(
        tmp_path / "a.npz", **{f"{s}_{k}": arrays[k][splits[s]] for s in splits for k in arrays}
    )
    dataset = read(tmp_path / "a.npz")
    assert (len(dataset.used()), dataset.labels) == (12, {})
    assert "no single class" in dataset.warnings[0]


def test_one_image_under_two_labels_is_a_warning(tmp_path, read):
    write_images(tmp_path, [*IMAGES[:3], IMAGES[0]], "aabb")
    warning = read(tmp_path).warnings[0]
    assert "two labels on 1 of the images" in warning
    assert "such as ‹a/00000.png› (a) and ‹b/00003.png› (b)" in warning


@pytest.mark.parametrize(
    ("encoding", "classes"),
    [
        ("cp932", ["表示", "表現"]),  # the second byte of 表 is that of a backslash
        ("cp932", ["ソファ", "ソース", "犬"]),
        ("cp932", ["馬", "猫"]),
        ("cp437", ["Vögel", "Bären", "café"]),
        ("cp437", ["été", "MÜLLER", "Öl"]),
        ("cp437", ["MÜLLER", "BÄCKER"]),
        ("utf-8", ["猫", "Vögel"]),
    ],
)
def test_a_zip_that_does_not_say_how_its_names_are_encoded(tmp_path, read, encoding, classes):
    raw = [name.encode(encoding) for name in classes]
    stand_ins = [chr(ord("Q") + i) * len(name) + "/image.png" for i, name in enumerate(raw)]
    path = zipped(tmp_path / "a.zip", dict(zip(stand_ins, map(encoded, IMAGES), strict=False)))
    content = path.read_bytes()
    for stand_in, name in zip(stand_ins, raw, strict=True):
        content = content.replace(stand_in.encode(), name + b"/image.png")
    path.write_bytes(content)
    assert not any(member.flag_bits & 0x800 for member in zipfile.ZipFile(path).infolist())
    assert read(path).labels == dict.fromkeys(classes, 1)
