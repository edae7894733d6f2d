"""Subjects, near-duplicates and tiles stay on one side of the split, and every class is on both."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings, strategies
from PIL import Image

from components.ingest.index import Row
from components.transform import groups, seen, split
from components.transform.split import HELD_OUT, TRAIN, side
from tests.pictures import as_jpeg, noisy, saved, scenes
from tests.support import encoded, fashion, write_images
from trainer.common.errors import InputError

pytestmark = pytest.mark.usefixtures("without_beam")
SCENES = scenes(120, side=32)
BOTH = frozenset({TRAIN, HELD_OUT})


def write(folder, names, images=SCENES):
    for name, image in zip(names, images, strict=False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(encoded(image))
    return folder


def sides_by(dataset, key):
    found = {}
    for row in dataset.used():
        found.setdefault(key(row), set()).add(side(row))
    return found


def table(folder, header, cells):
    lines = [header, *(f"{n:05d}.png,{cells(n)}" for n in range(120))]
    write_images(folder, SCENES)
    (folder / "list.csv").write_text("\n".join(lines))
    return folder


def parquet(folder):
    columns = {"image": [encoded(one) for one in SCENES], "label": [*"ab" * 60]}
    columns["PatientID"] = [n // 4 for n in range(120)]
    pq.write_table(pa.table(columns), folder / "all.parquet")
    return folder


def named(pattern):
    return lambda d: write(d, [pattern.format(c="ab"[n % 2], s=n // 4, n=n) for n in range(120)])


def with_column(name):
    return lambda d: table(d, f"file,{name},finding", lambda n: f"P{n // 4},{'ab'[n % 2]}")


LAYOUTS = {
    "a column": ("auto", with_column("Patient ID")),
    "a manifest": ("auto", lambda d: with_column("lesion")(d) / "list.csv"),
    "a stated column": ("Lot", with_column("lot")),
    "a manifest's stated column": ("lot", lambda d: with_column("lot")(d) / "list.csv"),
    "parquet": ("auto", parquet),
    "folders below the classes": ("auto", named("{c}/patient_{s}/{n}.png")),
    "folders above the classes": ("auto", named("10{s}/{c}/{n}.png")),
    "a pattern on names": (r"/(\d+)-", named("{c}/{s}-{n}.png")),
    "a pattern on folders": (r"^(\w+)/", named("x{s}y/{c}/{n}.png")),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_subject_stays_on_one_side_and_is_no_class(tmp_path, read, layout):
    group, make = LAYOUTS[layout]
    dataset = read(make(tmp_path), group=group)
    found = sides_by(dataset, lambda row: row.subject)
    assert (dataset.labels, len(found)) == ({"a": 60, "b": 60}, 30)
    assert {frozenset(one) for one in found.values()} == {frozenset([s]) for s in (TRAIN, HELD_OUT)}


def test_a_column_of_kinds_of_lesion_gives_classes_and_one_of_patients_never(tmp_path, read):
    kinds = read(table(tmp_path / "a", "file,lesion", lambda n: ("mole", "wart")[n % 2]))
    people = read(table(tmp_path / "b", "file,patient", lambda n: f"P{n // 20}"))
    assert (len(kinds.labels), kinds.used()[0].subject) == (2, "")
    assert (people.labels, split.count_groups(people.used())) == ({}, 6)


@pytest.mark.parametrize("group", ["lot", r"(z+)\."])
def test_a_stated_group_that_finds_nothing_is_refused(tmp_path, read, group):
    with pytest.raises(InputError, match=r"data\.group finds no subject"):
        read(write_images(tmp_path, SCENES[:9]), group=group)


def test_a_subject_keeps_its_side_as_images_come_and_against_a_test_folder(tmp_path, read):
    names = [f"patient{n % 40}/{n}.png" for n in range(120)]
    first = read(write(tmp_path / "first", names[:80]), holdout=0.3)
    later = read(write(tmp_path / "later", names[80:], SCENES[80:]), holdout=0.3)
    assert sides_by(first, lambda row: row.subject) == sides_by(later, lambda row: row.subject)

    tests = write(tmp_path / "tests", names[80:90], SCENES[80:])
    apart = read(tmp_path / "first", holdout=str(tests))
    assert {row.subject for row in apart.used(TRAIN)} == {f"patient{n}" for n in range(10, 40)}
    known = seen.Seen.from_dataset(first).sides(apart.decoded())
    assert all(split.group(row) in known for row in apart.used(HELD_OUT))


def test_turns_and_flips_are_near_duplicates(tmp_path, read):
    poses = [np.rot90(SCENES[:30], turns, (1, 2)) for turns in range(4)] + [SCENES[:30, ::-1]]
    dataset = read(saved(tmp_path / "a.npy", *poses), holdout=0.3)
    assert set(map(len, sides_by(dataset, lambda row: int(row.name) % 30).values())) == {1}
    assert split.count_groups(dataset.used()) == 30


def test_parts_under_a_fixed_camera_are_not_copies(tmp_path, read):
    radius = np.hypot(*np.mgrid[-32:32, -32:32])
    parts = np.tile(50 + 130 * (20 - radius).clip(0, 1) * (radius - 6).clip(0, 1), (400, 1, 1))
    parts[:100, 20, 24:40] -= 12
    labels = ["scratched"] * 100 + ["sound"] * 300
    data = write_images(tmp_path / "data", noisy(parts[..., None], 2), labels)
    dataset = read(data)
    assert split.count_groups(dataset.used()) > 390
    assert sides_by(dataset, lambda row: row.label) == dict.fromkeys(labels, BOTH)
    tests = write_images(tmp_path / "tests", noisy(parts[::5, ..., None], 2, 1), labels[::5])
    assert len(read(data, holdout=tests).used(TRAIN)) > 390


def test_a_class_of_one_group_trains_and_is_named(tmp_path, read):
    dataset = read(write_images(tmp_path, SCENES[:43], "a" * 40 + "bbc"), holdout=0.1)
    both = {TRAIN, HELD_OUT}
    assert sides_by(dataset, lambda row: row.label) == {"a": both, "b": both, "c": {TRAIN}}
    assert any(warning.startswith("No image of c is held out") for warning in dataset.warnings)


def test_overlapping_patches_are_noticed_and_look_alikes_are_not(tmp_path, read):
    coarse = np.random.default_rng(0).integers(0, 256, (24, 12, 12), np.uint8)
    large = np.stack([Image.fromarray(one).resize((64, 64)) for one in coarse])[..., None]
    patches = [large[:, y : y + 32, x : x + 32] for y in (0, 16, 32) for x in (0, 16, 32)]
    (warning,) = read(saved(tmp_path / "a.npy", *patches), holdout=0.3).warnings
    assert int(warning.partition("% of the held-out images have a close relative")[0]) > 90
    assert "relative" not in str(read(saved(tmp_path / "b.npy", fashion()[0][::20])).warnings)


FILES = strategies.tuples(
    strategies.integers(0, 11),  # the picture
    strategies.booleans(),  # saved again as JPEG
    strategies.sampled_from("ab"),
    strategies.booleans(),  # in the test folder
)


@settings(max_examples=25, suppress_health_check=list(HealthCheck))
@given(strategies.lists(FILES, max_size=12), strategies.booleans())
def test_no_picture_is_on_both_sides_and_every_file_is_accounted_for(
    tmp_path_factory, read, files, has_tests
):
    home = tmp_path_factory.mktemp("split")
    files = [(20, False, "a", True), (21, False, "b", True), *files]
    files += [(22 + n, False, "ab"[n % 2], False) for n in range(12)]
    files += [(0, False, "a", False), (0, False, "b", False), (0, True, "a", True)]
    for number, (picture, is_jpeg, label, is_test) in enumerate(files):
        image = as_jpeg(SCENES[[picture]], 90) if is_jpeg else SCENES[[picture]]
        folder = "test" if is_test and has_tests else "data"
        write(home / folder, [f"{label}/{picture}-{number}.png"], image)
    dataset = read(home / "data", holdout=str(home / "test") if has_tests else 0.3)
    pictures = sides_by(dataset, lambda row: row.name.split("/")[-1].split("-")[0])
    assert (len(dataset.rows), set(map(len, pictures.values()))) == (len(files), {1})
    assert pictures.keys() == {str(picture) for picture, *_ in files}
    assert sides_by(dataset, lambda row: row.label) == dict.fromkeys("ab", BOTH)
    assert any("/0-" in one.name for one in groups.conflicts(dataset.rows)[0])


@given(strategies.lists(strategies.tuples(strategies.integers(0, 9), strategies.integers(0, 3))))
def test_every_class_trains_and_one_with_two_groups_of_its_own_is_held_out_too(pairs):
    rows = groups.assigned(
        [Row("", str(c), content_hash=f"{n}", subject=f"{s}") for n, (s, c) in enumerate(pairs)]
    )
    sides = split.by_hash(rows, 0.15)
    for label in {row.label for row in rows}:
        own, others = ({r.group for r in rows if (r.label == label) == same} for same in (1, 0))
        assert TRAIN in {sides[one] for one in own}
        assert len(own - others) < 2 or HELD_OUT in {sides[one] for one in own}
