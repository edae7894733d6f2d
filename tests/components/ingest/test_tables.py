"""Any table whose rows name the images is a table of labels."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from components.ingest.sources.find import find
from tests.components.ingest.writers import put, table
from tests.support import encoded, noise

pytestmark = pytest.mark.usefixtures("without_beam")
KINDS = ["fern", "moss", "reed"]
LABELS = {f"shot_{i}.png": KINDS[i % 3] for i in range(9)}
FILES = {f"pics/{name}": encoded(x) for name, x in zip(LABELS, noise(9), strict=True)}


def rows(header, cells, delimiter=","):
    """`cells` gives a row from an image's number, name and class."""
    made = [cells(number, *pair) for number, pair in enumerate(LABELS.items())]
    return table(header, made, delimiter)


def flags(label):
    return [int(label == kind) for kind in KINDS]


def labels_of(dataset):
    return {row.name.removeprefix("pics/"): row.label for row in dataset.used()}


READ = {
    "flags.csv": rows(["filename", *(f" {k}" for k in KINDS)], lambda _, n, y: [n, *flags(y)]),
    "float flags.csv": rows(["image", *KINDS], lambda _, n, y: [n[:-4], *map(float, flags(y))]),
    "saved by NumPy.csv": rows(
        ["file", *KINDS], lambda _, n, y: [n, *(f"{f:e}" for f in flags(y))]
    ),
    "another machine's paths.csv": rows(
        ["annotator", "choice", "id", "image", "lead_time"],
        lambda i, n, y: [i % 2, y, i, f"/data/upload/pics/{n}", i % 3 + 0.5],
    ),
    "no usual names.tsv": rows(["Foto", "Art"], lambda _, n, y: [n, y], "\t"),
    "a name and its number.csv": rows(
        ["file", "code", "species", "split"],
        lambda i, n, y: [n, KINDS.index(y), y, "train" if i < 6 else "test"],
    ),
    "lists of one.csv": rows(["file", "label"], lambda _, n, y: [n, f"['{y}']"]),
    "no header.txt": "".join(f"pics/{n} {y}\n" for n, y in LABELS.items()),
    "records.jsonl": "\n".join(json.dumps({"pic": n, "kind": y}) for n, y in LABELS.items()),
}


@pytest.mark.parametrize("is_named", [False, True], ids=["found", "named"])
@pytest.mark.parametrize("name", READ)
def test_labels_are_read(tmp_path, read, name, is_named):
    put(tmp_path, FILES | {name: READ[name]})
    dataset = read(tmp_path / name if is_named else tmp_path)
    assert (labels_of(dataset), dataset.warnings) == (LABELS, [])


@pytest.mark.parametrize("value", [LABELS, [{"image": n, "choice": y} for n, y in LABELS.items()]])
def test_labels_are_read_from_json(tmp_path, read, value):
    assert labels_of(read(put(tmp_path, FILES | {"export.json": json.dumps(value)}))) == LABELS


UNCLEAR = {
    "several labels (‹shot_0.png› has fern, reed)": rows(
        ["filename", *KINDS], lambda _, n, y: [n, *flags(y)[:2], 1]
    ),
    "'labels' holds ‹fern moss›": rows(
        ["image", "labels"], lambda i, n, y: [n, y if i else "fern moss"]
    ),
    "has ‹#REF!› in 'fern'": rows(
        ["filename", *KINDS], lambda i, n, y: [n, flags(y)[0] if i else "#REF!", *flags(y)[1:]]
    ),
    "could be the class: site, species": rows(
        ["file", "species", "site"], lambda i, n, y: [n, y, "ab"[i % 2]]
    ),
    "no classes in remark": rows(["file", "remark"], lambda i, n, _: [n, f"no. {i}"]),
}


@pytest.mark.parametrize("is_named", [False, True], ids=["found", "named"])
@pytest.mark.parametrize("cause", UNCLEAR)
def test_unclear_labels_name_the_table_and_the_cause(tmp_path, read, cause, is_named):
    put(tmp_path, FILES | {"list.csv": UNCLEAR[cause]})
    dataset = read(tmp_path / "list.csv" if is_named else tmp_path)
    (warning,) = dataset.warnings
    assert (len(dataset.used()), dataset.labels) == (9, {})
    assert "list.csv" in warning
    assert cause in warning


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("coco.json", json.dumps({"images": [{"file_name": n} for n in LABELS], "info": {}})),
        ("list.txt", "".join(f"{n[:-4]} {y}\n" for n, y in LABELS.items())),
        ("others.csv", rows(["file", "label"], lambda _, n, y: [f"old_{n}", y])),
        ("labels.xlsx", b"PK\x03\x04"),
    ],
)
def test_labels_that_are_not_read_are_mentioned(tmp_path, read, name, content):
    (warning,) = read(put(tmp_path, FILES | {name: content})).warnings
    assert warning.startswith(f"Labels may be lost: ‹{name}›")


@pytest.mark.parametrize("name", ["LICENSE.txt", "credits.csv"])
def test_credits_are_not_labels(tmp_path, read, name):
    credits = "".join(f"pics/{n},{'CC0' if i % 2 else 'CC-BY'}\n" for i, n in enumerate(LABELS))
    dataset = read(put(tmp_path, FILES | {name: credits}))
    assert (dataset.labels, dataset.warnings) == ({}, [])


def test_classes_of_two_words_are_not_tags_and_captions_are_not_classes(tmp_path, read):
    two_words = rows(["file", "label"], lambda _, n, y: [n, f"green {y}"])
    assert len(read(put(tmp_path, FILES | {"a.csv": two_words})).labels) == 3
    dataset = read(put(tmp_path, {"a.csv": rows(["file", "caption"], lambda _, n, y: [n, y])}))
    assert (dataset.labels, dataset.warnings) == ({}, [])


def test_a_text_file_counts_as_data_only_if_it_lists_labels(tmp_path):
    def fingerprint(files):
        return find(str(put(tmp_path, files))).fingerprint

    before = fingerprint(FILES | {"log.txt": "started", "list.txt": READ["no header.txt"]})
    assert fingerprint({"log.txt": "started\nended"}) == before
    assert fingerprint({"list.txt": READ["no header.txt"].replace("fern", "bracken")}) != before


def test_a_parquet_column_of_classes_may_have_any_name(tmp_path, read):
    about = {"huggingface": json.dumps({"info": {"features": {"plant": {"names": KINDS}}}})}
    columns = {"image": list(FILES.values()), "plant": [0, 1, 2] * 3}
    pq.write_table(pa.table(columns, metadata=about), tmp_path / "a.parquet")
    assert read(tmp_path / "a.parquet").labels == dict.fromkeys(KINDS, 3)


def test_parquet_columns_that_could_be_the_class_are_named(tmp_path, read):
    columns = {"image": list(FILES.values()), "id": range(9), "plant": KINDS * 3, "site": [0] * 9}
    pq.write_table(pa.table(columns), tmp_path / "a.parquet")
    (warning,) = read(tmp_path / "a.parquet").warnings
    assert "columns plant, site is the class" in warning.replace(" and ", ", ")


def test_an_annotation_for_each_image_is_not_dropped_in_silence(tmp_path, read):
    put(tmp_path, FILES | {f"labels/{name[:-4]}.txt": b"0 0.5 0.5 0.2 0.2" for name in LABELS})
    assert "9 files such as ‹labels/shot_0.txt›" in str(read(tmp_path).summary())
