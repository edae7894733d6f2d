import ast
import os
import re
import shutil
from pathlib import Path

import pytest

from components.io import deletion, model_folder, storage
from trainer.common.hashes import DIGEST

pytestmark = pytest.mark.fast

KEY = "0123456789abcdef0123"


def put(folder, *names):
    for name in names:
        storage.write(f"{folder}/{name}", b"x")


def pushed(folder, version):
    names = ["variables/variables.index", model_folder.GRAPH, "a"]
    put(folder, *names)
    manifest = {"version": version, "files": dict.fromkeys(names, "")}
    model_folder.write(str(folder), model_folder.MANIFEST, manifest)
    return str(folder)


def test_nothing_else_in_the_source_deletes():
    deletes = re.compile(
        r"(os|gfile|fs)\.(remove|removedirs)|.*\b(rmtree|rmdir|unlink|rm|rm_dir)"
        r"|.*(?<!np)\.delete(_(blobs?|objects?|batch|files|paths|tree))?"
    )
    root = Path(deletion.__file__).parents[2]  # a checkout, or site-packages
    found = {
        (str(path.relative_to(root)), ast.unparse(node))
        for package in ("wgan", "pipeline", "components", "trainer")
        for path in (root / package).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and deletes.fullmatch(ast.unparse(node.func))
    }
    assert ("components/io/deletion.py", "os.remove(path)") in found
    elsewhere = {call for path, call in found if path != "components/io/deletion.py"}
    assert ("components/io/deletion.py", "storage.delete_object(path)") in found
    on_its_behalf = {call for path, call in found if path == "components/io/buckets.py"}
    # An atomic write drops the file that it opened.
    assert elsewhere - on_its_behalf == {"bucket.delete(key)", "os.remove(partial)"}


def test_a_name_proves_only_the_files_that_we_put_there(tmp_path):
    put(tmp_path, f"{KEY}/a/1.png", f"{KEY}/b/2.png", f"{KEY}/b/notes.txt", "boots/a/1.png")
    for name in (KEY, "boots"):
        deletion.remove(deletion.by_name(f"{tmp_path}/{name}", DIGEST, r"\w/\d\.png"))
    assert storage.names_under(str(tmp_path)) == [f"{KEY}/b/notes.txt", "boots/a/1.png"]
    assert os.listdir(tmp_path / KEY) == ["b"]


def test_links_are_neither_followed_nor_removed(tmp_path):
    put(tmp_path, "theirs/1.png", "ours/2.png")
    (tmp_path / "link").symlink_to("theirs")
    (tmp_path / "ours/folder").symlink_to("../theirs")
    (tmp_path / "ours/1.png").symlink_to("../theirs/1.png")
    for name in ("link", "ours"):
        deletion.remove(deletion.by_name(f"{tmp_path}/{name}", name, r".*\.png"))
    assert sorted(os.listdir(tmp_path / "ours")) == ["1.png", "folder"]
    assert (tmp_path / "link/1.png").exists()


def test_a_manifest_proves_its_own_version_and_no_copy_of_it(tmp_path):
    version = pushed(tmp_path / "3", 3)
    shutil.copytree(version, tmp_path / "2024")
    put(version, "notes.txt", f"variables/.{'0' * 32}.partial")
    assert not deletion.by_manifest(f"{tmp_path}/2024")
    proof = deletion.by_manifest(version)
    order = [storage.relative(file.path, version) for file in proof.files]
    assert (order[0], order[-1]) == (model_folder.GRAPH, model_folder.MANIFEST)
    deletion.remove(proof)
    assert os.listdir(version) == ["notes.txt"]
    assert not deletion.unfinished(version)


def test_scratch_removes_what_was_written_meanwhile_also_after_an_error(tmp_path):
    put(tmp_path, "theirs.txt")
    with pytest.raises(ZeroDivisionError), deletion.scratch(str(tmp_path)):
        put(tmp_path, "a/b/ours")
        raise ZeroDivisionError
    assert os.listdir(tmp_path) == ["theirs.txt"]
