"""Which runs count as the same run."""

import tarfile
from dataclasses import replace

import pytest

from components.io import storage
from components.training.run import run_key
from tests.support import ROOT, tiny
from tests.trainer.rig import small_data
from trainer import loop
from trainer.common.errors import InputError
from trainer.common.hashes import digest
from trainer.loop import checkpoints, resume

FIRST_SIZES = {"batch_size": 64, "width": 16, "latent_size": 32}
STATED, AUTO = tiny(steps=1, **FIRST_SIZES), tiny(steps=1, **dict.fromkeys(FIRST_SIZES, "auto"))


def test_stated_sizes_and_auto_never_resume_each_other(tmp_path):
    stated = run_key(small_data(), STATED, None, str(tmp_path))
    loop.train(small_data(), STATED, tmp_path / stated)
    assert run_key(small_data(), AUTO, None, str(tmp_path)) != stated
    with pytest.raises(InputError, match=r"another train\.batch_size"):
        loop.train(small_data(), AUTO, tmp_path / stated)


def test_a_released_run_is_found_under_its_own_sizes_and_order_of_classes(tmp_path):
    with tarfile.open(ROOT / "tests/released/format-1.tar.xz") as archive:
        released = archive.extractfile("./stopped/checkpoint.safetensors").read()
    saved_again = checkpoints.encode(checkpoints.decode(released, ""))
    then, now = (replace(small_data(), labels=order) for order in (("10", "2"), ("2", "10")))
    stated, auto = (one.model_copy(update={"conditional": True}) for one in (STATED, AUTO))
    key = digest(resume.run_identity(then, stated))
    for content in (released, saved_again):
        storage.write(f"{tmp_path}/{key}/{checkpoints.LATEST}", content)
        assert run_key(now, auto, None, str(tmp_path)) == key


def test_an_edit_to_ones_own_networks_is_another_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    keys, settings = set(), tiny(network="my_lab.nets.small:build")
    storage.write("my_lab/__init__.py", b"raise RuntimeError('it must not be imported')")
    for code in (b"UNITS = 8", b"UNITS = 9", b"UNITS = 8"):
        storage.write("my_lab/nets/small.py", code)
        keys.add(run_key(small_data(), settings, None, "runs"))
    assert len(keys) == 2
