import contextlib
import json
import sqlite3
import tarfile
from pathlib import Path

import pytest

from tests.support import fashion, write_images


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def home(request, tmp_path):
    """What a release stored (see make_fixtures.py), as if it had been made in this folder."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    then, now = json.loads((tmp_path / "facts.json").read_text())["home"], str(tmp_path)
    for pattern in ("facts.json", "*.yaml", "serving/*/runs/*.json"):
        for path in tmp_path.glob(pattern):
            path.write_text(path.read_text().replace(then, now))
    with (
        contextlib.closing(sqlite3.connect(tmp_path / "wgan-work/metadata.sqlite")) as store,
        store,
    ):
        store.execute("UPDATE Artifact SET uri = replace(uri, ?, ?)", (then, now))
    images, labels = fashion()
    write_images(tmp_path / "images", images[:300], labels)
    return tmp_path


@pytest.fixture
def facts(home):
    return json.loads((home / "facts.json").read_text())
