import pytest

from components.ingest.sources import manifest
from components.io import storage
from trainer.common.errors import InputError

CLEAN = "path,label\na.png,café\nsub/b c.png,dog\n"
SAVED_AS = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-le"),
    "Windows ANSI": CLEAN.encode("cp1252"),
    "one byte of another encoding": b"Tom\x92s list\n" + CLEAN.encode(),
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs": CLEAN.replace(",", "\t").encode(),
    "separator line": ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
    "other case": CLEAN.replace("path,label", "File Name, LABEL").encode(),
    "empty rows": CLEAN.replace("\n", "\n,\n\n").encode(),
    "title": ("Image\nExported today,\n\n" + CLEAN).encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
    "other columns": 'id,label,path\n1,café,"a.png"\n2,dog,./sub/b c.png'.encode(),
}


def rows(path, content):
    path.write_bytes(content)
    return [(entry.name, entry.label) for entry in manifest.read(storage.stat(str(path))).entries]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_manifest_as_people_save_it(tmp_path, form):
    assert rows(tmp_path / "m.csv", SAVED_AS[form]) == [("a.png", "café"), ("sub/b c.png", "dog")]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("m.csv", b"a.png,cat\n", "no 'path' column"),
        ("m.csv", b"path,label\na,b.png,cat\n", "row 2, has more cells"),
        ("m.csv", b"path,label\n,cat\n", "row 2, has no path"),
        ("m.jsonl", b'{"path": "a"}\n{"path": \n', "line 2, is not one JSON object"),
        ("m.jsonl", b"[1]\n", "line 1, has no 'path'"),
    ],
)
def test_a_broken_manifest_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        rows(tmp_path / name, content)
