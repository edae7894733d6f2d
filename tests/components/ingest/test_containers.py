import hypothesis
import hypothesis.strategies as st
import numpy as np
import pytest

from components.ingest.sources import pixel_table, tfrecords
from components.ingest.sources.find import find
from components.settings import BeamSettings, DataSettings
from components.transform.transform import prepare
from pipeline.commands import init
from tests.components.ingest import writers
from tests.components.ingest.writers import WRITERS, npy, pictures, put, zipped
from tests.support import encoded, noise, pixels_by_name, skipped
from trainer.common.errors import InputError

pytestmark = pytest.mark.usefixtures("without_beam")


def contents(dataset):
    pixels = pixels_by_name(dataset)
    return sorted((pixels[row.name].tobytes(), row.label) for row in dataset.used())


def expected(images, labels):
    return sorted(zip((image.tobytes() for image in images), labels, strict=True))


def side_for(write, side):
    return 32 if "cifar" in write.__name__ else side


@pytest.mark.parametrize("write", WRITERS)
@hypothesis.settings(max_examples=4)
@hypothesis.given(
    labels=st.lists(st.sampled_from("0123"), min_size=8, max_size=14).map(lambda y: [*"0110", *y]),
    side=st.integers(16, 19),
    seed=st.integers(0, 999),
)
def test_every_layout_gives_back_the_same_data_set(tmp_path_factory, write, labels, side, seed):
    images = pictures(len(labels), side_for(write, side), seed)
    home = tmp_path_factory.mktemp("layout")
    (home / "in").mkdir()
    data = DataSettings(path=str(write(home / "in", images, labels)))
    first, again = (prepare(data, BeamSettings(), f"{home}/{n}", f"{home}/cache") for n in "ab")
    assert contents(first) == contents(again) == expected(images, labels)
    assert first.summary() == again.summary()
    assert not skipped(first)
    # A class of one image cannot be on both sides, whatever holds it.
    warnings = [one for one in first.warnings if "is held out" not in one]
    assert bool(warnings) == (write is writers.twelve_bit_colour)


@pytest.mark.parametrize("write", WRITERS)
def test_the_early_count_is_never_too_low_and_init_sees_colour(tmp_path, write):
    (tmp_path / "in").mkdir()
    path = str(write(tmp_path / "in", pictures(8, side_for(write, 16)), [*"01100123"]))
    assert (find(path).count or 8) >= 8
    init.write_config(path, str(tmp_path / "wgan.yaml"))
    assert "color: rgb" in (tmp_path / "wgan.yaml").read_text()


@pytest.mark.parametrize(
    "write",
    [
        writers.parquet,
        writers.hdf5,
        writers.records,
        writers.pixel_columns,
        writers.cifar_100,
        None,
    ],
)
def test_a_large_container_is_shared_among_workers(tmp_path, read, monkeypatch, write):
    monkeypatch.setattr("components.ingest.sources.base.ROWS_PER_PART", 100)
    monkeypatch.setattr(pixel_table, "_PART_BYTES", 200_000)
    monkeypatch.setattr(tfrecords, "_SHARE_BYTES", 60_000)
    images = pictures(420, 32 if write is writers.cifar_100 else 16)
    labels = [*"0123"] * 105
    if write:
        path = write(tmp_path, images, labels)
    else:
        path = put(tmp_path, {"images.npy": npy(images), "labels.npy": npy(np.int8(labels))})
    assert len(find(str(path)).parts) > len([*tmp_path.rglob("*.*")])
    assert contents(read(path)) == expected(images, labels)


@pytest.mark.parametrize(
    ("write", "name"),
    [
        (writers.parquet, "train-00000-of-00001.parquet"),
        (writers.hdf5, "set.hdf5"),
        (writers.records, "train.record-00000-of-00001"),
        (writers.cifar_100, "bin/data_batch_1.bin"),
        (writers.labels_beside_an_array, "X_train.npy"),
    ],
)
def test_a_container_that_is_cut_short_is_named(tmp_path, read, write, name):
    path = write(tmp_path, pictures(8), [*"01230123"])
    put(tmp_path, {name: (tmp_path / name).read_bytes()[:-77]})
    with pytest.raises(InputError, match=f"{name}› cannot be read"):
        read(path)


SUFFIXES = ("jpg", "zip", "tar", "parquet", "npz", "h5", "tfrecord")
POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1265\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        *((f"a.{suffix}", POINTER, "Git LFS") for suffix in SUFFIXES),
        ("a.jpg", "\n<!DOCTYPE html><title>Sign in</title>", "a web page"),
        ("data_batch_1", b"\x80\x02}q\x01(U\x04data", "a Python pickle"),
        ("a.dcm", bytes(128) + b"DICM", "DICOM"),
        ("a.npy", npy(np.zeros((60, 784))), r"shape \[60, 784\]"),
        ("a.npy", npy(np.array([{}, {}])), "Python objects"),
        ("a.npy", npy(np.full((9, 16, 16), np.nan)), "NaN"),
        ("a.npy", npy(np.linspace(-2.1, 2.6, 256).reshape(1, 16, 16)), "data.range"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)  # fmt: skip
def test_a_refusal_names_the_cause(tmp_path, read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(put(tmp_path, {name: content}))


def test_statistics_are_not_taken_for_an_image(tmp_path, read):
    np.savez(tmp_path / "fid.npz", mu=np.ones(64), sigma=np.eye(64))
    with pytest.raises(InputError, match="that FID tools store, with no pixels"):
        read(tmp_path / "fid.npz")


def test_a_last_shard_of_three_grey_images_is_not_one_colour_image(tmp_path, read):
    images = noise(13, (16, 16))
    put(tmp_path, {"0.npy": npy(images[:10]), "1.npy": npy(images[10:])})
    np.testing.assert_array_equal(np.squeeze([*pixels_by_name(read(tmp_path)).values()]), images)


def test_an_array_with_its_images_on_the_last_axis_is_doubted(tmp_path, read):
    (warning,) = read(put(tmp_path, {"a.npy": npy(noise(20, (20, 50)))})).warnings
    assert "is read as 20 images of 50×20" in warning


def test_arrays_beside_images_in_an_archive_stay_shut(tmp_path, read):
    files = {"a.png": encoded(noise(1)), "a.npy": npy(np.linspace(-9, 9, 256).reshape(16, 16))}
    dataset = read(zipped(tmp_path / "set.zip", files))
    assert ([row.name for row in dataset.used()], [*skipped(dataset)]) == (["a.png"], ["a.npy"])


def test_a_cover_picture_that_hides_the_data_can_be_excluded(tmp_path, read):
    writers.parquet(put(tmp_path, {"cover.png": encoded(noise(1))}), pictures(8), [*"01230123"])
    assert "data.exclude" in read(tmp_path).warnings[0]
    assert len(read(tmp_path, exclude="cover.png").used()) == 8
