"""Labels as people type them."""

import pytest

from components.ingest import layout
from components.ingest.index import Row
from components.ingest.label_matching import join_spellings, match, relabelled
from components.ingest.sources import tables
from trainer.common.description import Labels
from trainer.common.errors import InputError

pytestmark = pytest.mark.fast
FLOWERS = ["daisy", "roses", "tulips"]


@pytest.mark.parametrize(
    ("labels", "classes", "meant"),
    [
        (["Daisy", " ROSES"], FLOWERS, ["daisy", "roses"]),
        (["0", "2.0"], FLOWERS, ["daisy", "tulips"]),
        (["0", "1", "2"], ["1", "2", "10"], ["1", "2", "10"]),
        (["1.0", "2.0"], ["1", "2", "10"], ["1", "2"]),
        (["a%2Fb"], ["a/b", "c"], ["a/b"]),
    ],
)
def test_a_label_means_its_class_by_name_or_else_by_number(labels, classes, meant):
    assert [match(labels, classes, "the samples'")[label] for label in labels] == meant


@pytest.mark.parametrize("labels", [["daisy", "lily"], ["1", "2", "3"]])
def test_labels_that_match_nothing_are_refused_with_both_lists(labels):
    with pytest.raises(InputError, match=rf"{labels[-1]}\. The data has daisy, roses, tulips"):
        match(labels, FLOWERS, "the samples'")


def test_numbers_are_said_to_be_the_classes_in_order(caplog):
    match(["0", "1"], FLOWERS, "the samples'")
    assert "0 is daisy, 1 is roses" in caplog.text


@pytest.mark.parametrize(("path", "name"), [("set", "Roses/1.png"), ("set/roses/", "1.png")])
def test_a_lone_folder_with_a_classs_name_is_that_class(path, name):
    assert relabelled([Row(name, "")], path, FLOWERS, "the samples'")[0].label == "roses"


def test_spellings_are_joined_under_the_commonest():
    rows = [Row("", label) for label in ("Cat", "cat", "cat", "1.0", "1", "dog")]
    assert "2 of the classes" in join_spellings(rows)[0]
    assert [row.label for row in rows] == ["cat", "cat", "cat", "1", "1", "dog"]


def test_a_model_knows_its_classes_in_any_spelling():
    assert list(map(Labels(["Cat", "1.0", "cat"]).find, ["CAT", "1", "cat", "x"])) == [
        0,
        1,
        2,
        None,
    ]


def test_a_missing_value_is_no_class_and_none_is_one():
    table = tables.read("a.csv", b"file,label\na.png,NA\nb.png,#N/A\nc.png,nan\nd.png,none")
    assert table.labels == ["", "", "", "none"]


@pytest.mark.parametrize(
    ("header", "small", "large"),
    [
        ("width,height,xmin,ymin,xmax,ymax", "320,240,0,0,28,28", "32,30,2,2,28,28"),
        ("x,y,w,h", "100,80,20,20", "5,5,90,90"),
    ],
)
def test_a_box_gives_its_class_to_the_image_only_if_it_fills_much_of_it(header, small, large):
    def read(box):
        return tables.read("a.csv", f"file,class,{header}\na.png,x,{box}\nb.png,y,{box}".encode())

    assert ("table of boxes" in read(small).doubt, read(large).labels) == (True, ["x", "y"])


def test_a_class_that_holds_nearly_everything_in_folders_of_its_own_is_doubted():
    assert "cat, dog" in layout.infer_layout({"pets/cat": 50, "pets/dog": 50, "examples": 3}).doubt
    assert not layout.infer_layout({"good/train": 50, "good/test": 50, "bad": 3}).doubt


def test_numbered_classes_with_the_same_folders_in_each_are_no_subjects():
    found = layout.infer_layout({f"{n}/{view}": 5 for n in range(10) for view in ("front", "side")})
    assert (len(set(found.classes.values())), found.subjects) == (10, {})
