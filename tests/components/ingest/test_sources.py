import gzip
import os
import shutil
import struct
import zipfile

import numpy as np
import pytest
import tensorflow as tf

from components import beam_jobs
from components.ingest import problems
from components.ingest.sources.find import find
from tests.support import encoded, noise, pixels_by_name, skipped, write_images
from trainer.common.errors import InputError, WganError

IMAGES, LABELS = noise(12), [str(index % 3) for index in range(12)]


def archive(kind):
    return lambda folder: shutil.make_archive(folder / "all", kind, folder, "images")


def npz(folder):
    np.savez_compressed(folder / "all.npz", x_train=IMAGES, y_train=list(map(int, LABELS)))
    return folder / "all.npz"


def idx(folder):
    for name, array in (("images-idx3", IMAGES), ("labels-idx1", np.uint8(list(map(int, LABELS))))):
        header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
        (folder / f"train-{name}-ubyte.gz").write_bytes(gzip.compress(header + array.tobytes()))
    return folder / "train-images-idx3-ubyte.gz"


def tfds(folder):
    (folder / "tfds").mkdir()
    (folder / "tfds" / "dataset_info.json").write_text("{}")
    for shard in range(2):
        with tf.io.TFRecordWriter(f"{folder}/tfds/x-train.tfrecord-0000{shard}-of-00002") as writer:
            for image, label in zip(IMAGES[shard::2], LABELS[shard::2], strict=True):
                example = tf.train.Example()
                example.features.feature["image"].bytes_list.value.append(encoded(image))
                example.features.feature["label"].int64_list.value.append(int(label))
                writer.write(example.SerializeToString())
    return folder / "tfds"


def manifest(name, header, row):
    def write(folder):
        rows = (row % (f"images/{label}/{i:05d}.png", label) for i, label in enumerate(LABELS))
        (folder / name).write_text(header + "".join(rows))
        return folder / name

    return write


SOURCES = {
    "folder": lambda folder: folder / "images",
    "glob": lambda folder: folder / "**" / "*.png",
    "zip": archive("zip"),
    "tar": archive("tar"),
    "tar.gz": archive("gztar"),
    "npz": npz,
    "idx": idx,
    "tfds": tfds,
    "csv": manifest("all.csv", "path,label\n", "%s,%s\n"),
    "jsonl": manifest("all.jsonl", "", '{"path": "%s", "label": %s}\n'),
}


@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_same_images_and_labels(tmp_path, read, kind):
    write_images(tmp_path / "images", IMAGES, LABELS)
    dataset = read(SOURCES[kind](tmp_path))
    pixels = pixels_by_name(dataset)
    found = sorted((pixels[row.name].tobytes(), row.label) for row in dataset.used())
    assert found == sorted(zip((image.tobytes() for image in IMAGES), LABELS, strict=True))


@pytest.mark.parametrize(
    "array", [IMAGES, IMAGES / 255, IMAGES / 127.5 - 1, IMAGES.transpose(0, 3, 1, 2)],
    ids=["bytes", "0 to 1", "-1 to 1", "channels first"],
)  # fmt: skip
def test_arrays_in_any_usual_range(tmp_path, read, array):
    np.save(tmp_path / "all.npy", array)
    np.testing.assert_array_equal(list(pixels_by_name(read(tmp_path / "all.npy")).values()), IMAGES)


def test_every_file_of_an_untidy_folder_is_used_listed_or_litter(tmp_path, read):
    root = tmp_path / "photos [2024]"
    names = ["a [1].png", "ünï 😀.jpg", "no-suffix", "*.gif", os.fsdecode(b"caf\xe9.png")]
    litter = [".DS_Store", "._a.png", "__MACOSX/a.png", "sub/Thumbs.db"]
    for name, image in zip(names + litter, IMAGES, strict=False):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encoded(image))
    (root / "notes.txt").write_text("hello")
    (root / "z copy.bmp").write_bytes(encoded(IMAGES[0], "BMP"))
    (root / "sub" / "loop").symlink_to(root)
    (root / "gone.png").symlink_to("nowhere")
    os.mkfifo(root / "pipe")
    write_images(root / "wgan-work", IMAGES[-1:])
    (root / "wgan-work" / "wgan-workdir.json").write_text("{}")

    dataset = read(root, max_unreadable=0.2)
    assert {row.name for row in dataset.used()} == {*names[:4], "caf\\xe9.png"}
    assert skipped(dataset) == {
        "gone.png": "broken link",
        "notes.txt": "not an image in a supported format",
        "pipe": "not a regular file",
        "sub/loop": "link to a folder that is already read",
        "z copy.bmp": "duplicate of a [1].png",
    }


def test_too_many_unreadable_images_stop_the_run_but_other_files_do_not(tmp_path, read):
    write_images(tmp_path, IMAGES)
    for index in range(20):
        (tmp_path / f"{index}.json").write_text("{}")
    (tmp_path / "cut0.png").write_bytes(encoded(IMAGES[0])[:200])
    assert skipped(read(tmp_path))["cut0.png"] == "truncated PNG"
    (tmp_path / "cut1.png").write_bytes(encoded(IMAGES[1])[:200])
    with pytest.raises(InputError, match=r"2 of the 14 images.*2 × truncated PNG"):
        read(tmp_path)


def test_a_file_past_the_limit_is_not_read(tmp_path, read):
    write_images(tmp_path, IMAGES)
    with open(tmp_path / "huge.png", "wb") as sparse:
        sparse.truncate(problems.MAX_FILE_BYTES + 1)
    assert skipped(read(tmp_path)) == {"huge.png": problems.FILE_TOO_LARGE}


def test_a_zip_that_expands_too_far_is_refused_from_its_index(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w") as bomb:
        bomb.writestr("a.png", b"")
        bomb.getinfo("a.png").file_size = 2 * problems.EXPANSION_ALLOWANCE
    with pytest.raises(InputError, match="200 times its size"):
        find(str(tmp_path / "bomb.zip"))


@pytest.mark.parametrize("kind", ["zip", "tar", "tar.gz", "npz", "idx"])
def test_a_container_that_is_cut_short_is_named(tmp_path, read, kind):
    write_images(tmp_path / "images", IMAGES, LABELS)
    path = SOURCES[kind](tmp_path)
    os.truncate(path, os.path.getsize(path) // 2 // 512 * 512)
    with pytest.raises(InputError, match=os.path.basename(path)):
        read(path)


def test_the_fingerprint_notices_an_edit_that_keeps_size_and_date(tmp_path):
    path = tmp_path / "a.bmp"
    path.write_bytes(encoded(IMAGES[0], "BMP"))
    before, status = find(str(tmp_path)).fingerprint, path.stat()
    assert find(str(tmp_path)).fingerprint == before
    while path.stat().st_ctime_ns == status.st_ctime_ns:  # the clock's tick may be milliseconds
        path.write_bytes(encoded(IMAGES[1], "BMP"))
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert find(str(tmp_path)).fingerprint != before


@pytest.mark.parametrize("step", ["Decode", "Fit"])
def test_a_runner_that_loses_work_fails_the_run(tmp_path, read, monkeypatch, step):
    def lossy(settings, name, work, jobs):
        for job in jobs[name == step :]:
            work(job)

    monkeypatch.setattr(beam_jobs, "run_each", lossy)
    with pytest.raises(WganError, match="Beam reported success but"):
        read(write_images(tmp_path, noise(300)))
