import io
import os
import pickle
import shutil
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy
from PIL import Image

from components.evaluator import feature_cache
from components.evaluator.extractors import catalog, torch_file
from components.evaluator.extractors.extractor import Extractor, load, resize
from components.settings import GateSettings
from tests.support import noise
from trainer.common.errors import InputError, WganError
from trainer.networks.pretrained import hub


@pytest.fixture(scope="module")
def resnet():
    return catalog.settle(GateSettings(extractor="resnet18"))


def test_features_do_not_depend_on_the_batch(resnet):
    images = [*noise(5, (28, 28, 1)), *noise(2, (150, 130, 3))]
    one, many = (Extractor("resnet18", resnet.read_weights(), size)(images) for size in (1, 4))
    assert one.shape == (7, 512)
    np.testing.assert_allclose(many, one, atol=1e-4)


def test_bfloat16_is_near_float32_but_named_and_cached_apart(resnet):
    rough = catalog.settle(GateSettings(extractor="resnet18", precision="bfloat16"))
    exact, rounded = (load(choice)(noise(4, (28, 28, 1))) for choice in (resnet, rough))
    assert 0 < np.linalg.norm(rounded - exact) < 0.1 * np.linalg.norm(exact)
    assert "bfloat16" in rough.title
    assert feature_cache.path_in("cache", rough) != feature_cache.path_in("cache", resnet)


@pytest.mark.parametrize("side", [28, 336])
def test_resizing_is_antialiased_as_pillow_does_it(side):
    (image,) = noise(1, (side, side, 3))
    expected = Image.fromarray(image).resize((112, 112), Image.Resampling.BILINEAR)
    np.testing.assert_allclose(resize([image], 112)[0] * 255, expected, atol=1.1)


@pytest.fixture
def no_inception(monkeypatch):
    download = catalog._download

    def refuse(name):
        if name == "inception":
            raise WganError("cannot be fetched")
        return download(name)

    monkeypatch.setattr(catalog, "_download", refuse)


@pytest.mark.parametrize("stated", [{}, {"extractor": "inception"}])
def test_missing_weights_are_an_error(no_inception, stated):
    with pytest.raises(WganError, match="cannot be fetched"):
        catalog.settle(GateSettings(**stated))


def test_a_local_file_is_recognised_and_named_in_the_result(resnet, tmp_path):
    path = tmp_path / "mine.safetensors"
    path.write_bytes(safetensors.numpy.save(resnet.read_weights()))
    choice = catalog.settle(GateSettings(weights=str(path)))
    assert choice.name == "resnet18"
    assert choice.title == f"mine.safetensors (sha256 {choice.digest})"
    with pytest.raises(InputError, match="does not hold the weights of inception"):
        catalog.settle(GateSettings(weights=str(path), max_fid=30))


@pytest.fixture
def damaged_download(resnet, tmp_path, monkeypatch):
    """In a copy of the hub's cache. It still parses: only some of its values are zeroed."""
    repository = Path(catalog._download("resnet18")).parents[2]
    shutil.copytree(repository, tmp_path / repository.name, symlinks=True)
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    (path,) = tmp_path.glob("*/snapshots/*/model.safetensors")
    assert path.resolve().is_relative_to(tmp_path)
    with path.open("r+b") as file:
        file.seek(1 << 20)
        file.write(bytes(4096))
    return path


@pytest.mark.slow
def test_damaged_weights_are_fetched_again_with_a_word(resnet, damaged_download, caplog):
    assert catalog.settle(GateSettings(extractor="resnet18")) == resnet
    assert f"{damaged_download} are damaged" in caplog.text


def test_damaged_weights_that_cannot_be_fetched_are_never_used(damaged_download, monkeypatch):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(WganError, match="could not be fetched"):
        catalog.settle(GateSettings(extractor="resnet18"))


def test_the_pinned_revision_is_fetched_and_no_other_file_is_taken_for_it(tmp_path, monkeypatch):
    def download(repository, name, revision, force_download):
        assert revision == hub.PINS[repository].revision
        return shutil.copy(__file__, tmp_path)

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    with pytest.raises(WganError, match="not the file that this release was made with"):
        catalog.settle(GateSettings(extractor="resnet18"))


def test_weights_that_change_during_a_run_are_an_error(tmp_path):
    path = tmp_path / "mine.safetensors"
    safetensors.numpy.save_file({"layer4.1.bn2.bias": np.ones(1)}, path)
    choice = catalog.settle(GateSettings(weights=str(path)))
    safetensors.numpy.save_file({"layer4.1.bn2.bias": np.zeros(1)}, path)
    with pytest.raises(WganError, match="not the file that this run began with"):
        choice.read_weights()


def test_a_weights_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    file = io.BytesIO()
    pickle.dump(Trap(), file)
    with pytest.raises(pickle.UnpicklingError, match="not only tensors"):
        torch_file.load(file.getvalue())
    assert not (tmp_path / "made").exists()
