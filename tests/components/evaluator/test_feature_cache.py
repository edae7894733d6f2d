import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from components.evaluator import feature_cache
from components.verdict import BLESSED, NOT_BLESSED, Check, Verdict

pytestmark = pytest.mark.fast

NAME = "features-2-resnet18-0123456789ab-float32.safetensors"
ENTRIES = {bytes([n]) * 16: np.full(4, n + 0.5, np.float32) for n in range(1, 6)}


def written(folder):
    feature_cache.update(f"{folder}/{NAME}", ENTRIES.items())
    return Path(folder, NAME)


@given(st.sampled_from(["cut", "zeroed", "flipped"]), st.floats(0, 1, exclude_max=True))
def test_damage_anywhere_is_set_aside_and_never_read(how, where):
    with tempfile.TemporaryDirectory() as folder:
        path = written(folder)
        content = bytearray(path.read_bytes())
        place = int(where * len(content))
        if how == "flipped":
            content[place] ^= 0x40
        else:
            content[place:] = bytes(len(content) - place) if how == "zeroed" else b""
        path.write_bytes(content)
        assert feature_cache.read(str(path)) == {}
        feature_cache.set_aside_if_damaged(str(path))
        assert (path.exists(), Path(f"{path}.damaged").read_bytes()) == (False, content)


def test_a_sound_cache_is_read_but_not_as_another_extractors(tmp_path):
    path = written(tmp_path)
    feature_cache.set_aside_if_damaged(str(path))
    np.testing.assert_equal(feature_cache.read(str(path)), ENTRIES)
    assert not feature_cache.read(str(path.rename(tmp_path / NAME.replace("resnet18", "dinov2"))))


def test_a_full_cache_drops_what_was_not_used(tmp_path, monkeypatch):
    path, new = str(written(tmp_path)), {b"n" * 16: np.ones(4, np.float32)}
    monkeypatch.setattr(feature_cache, "_MOST_BYTES", 3 * 16)
    feature_cache.update(path, new.items())
    assert list(feature_cache.read(path)) == [*new, *list(ENTRIES)[:2]]


def test_a_blessing_in_a_folder_that_is_used_again_has_one_marker(tmp_path):
    for limit, marker in ((2, BLESSED), (0, NOT_BLESSED), (2, BLESSED)):
        verdict = Verdict([Check.at_most("quality", 1, limit, "", "")])
        verdict.mark(str(tmp_path), BLESSED, NOT_BLESSED)
        assert [path.name for path in tmp_path.iterdir()] == [marker]
