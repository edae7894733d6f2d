"""`wgan data --list`, and the inputs whose faults it must name."""

import csv
import shutil
from types import SimpleNamespace

import pytest

from components.settings import DataSettings
from pipeline import preflight
from pipeline.config import reading
from tests import nights
from tests.pictures import as_jpeg, scenes
from tests.support import encoded, noise, write_images
from trainer.common.errors import InputError


def test_the_list_has_each_files_label_group_side_and_fate(tmp_path):
    images = scenes(30)
    write_images(tmp_path / "d", images, ["=cat", "dog"] * 15)
    shutil.copy(tmp_path / "d/dog/00001.png", tmp_path / "d/dog/again.png")
    (tmp_path / "d/dog/edit.png").write_bytes(encoded(as_jpeg(images[:1])[0]))
    (tmp_path / "d/dog/gone.png").symlink_to("nowhere")
    data = nights.wgan_json("data", "d", "--list=split.csv", cwd=tmp_path)["data"]
    with open(tmp_path / "split.csv", newline="") as file:
        rows = {row.pop("path"): row for row in csv.DictReader(file)}
    assert (len(rows), sum(row["split"] == "holdout" for row in rows.values())) == (
        33,
        data["held_out"],
    )
    first, edit = rows["'=cat/00000.png"], rows["dog/edit.png"]
    assert edit == first | {"label": "dog", "copy_of": "'=cat/00000.png", "conflict": "'=cat"}
    again = rows["dog/again.png"]
    assert (again["copy_of"], again["split"]) == ("dog/00001.png", "")
    assert rows["dog/gone.png"]["skipped"] == "broken link"
    assert "a run needs 200 and 50" in data["warnings"][-1]
    refusal = nights.wgan_json("data", "d", "--list=d/split.csv", cwd=tmp_path, code=2)
    assert "is part of the data" in refusal["error"]


def test_the_room_that_tiles_take_is_said_and_checked_first(tmp_path, monkeypatch, caplog):
    data = DataSettings(path=write_images(tmp_path, noise(5, (200, 100, 3))), fit="tiles")
    preflight.require_room_for_tiles(data, str(tmp_path))
    assert "about 600.0 kB" in caplog.text
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**5))
    with pytest.raises(InputError, match=r"has 100\.0 kB free"):
        preflight.require_room_for_tiles(data, str(tmp_path))


def test_a_windows_path_in_double_quotes_is_explained(tmp_path):
    (path := tmp_path / "a.yaml").write_text('data: {path: "C:\\Users\\me"}')
    with pytest.raises(InputError, match="In double quotes, a backslash"):
        reading.load(str(path))
