"""Our extractors and metrics beside timm, pytorch-fid, transformers, torch-fidelity and prdc."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from components.evaluator.beam import CANDIDATE, FLOOR, Comparison, Pair
from components.evaluator.extractors import catalog, extractor
from components.evaluator.tfma import analyse
from components.io.arrays import Described, write_arrays
from components.settings import BeamSettings, GateSettings
from tests.support import ROOT, fashion, require_tool

pytestmark = pytest.mark.slow


def colour_images():
    return np.concatenate(np.split(fashion()[0][:12], 3), 3)


@pytest.fixture(scope="module")
def peers(tmp_path_factory):
    require_tool("peers", "installed")
    folder, images = tmp_path_factory.mktemp("peers"), fashion()[0]
    features = extractor.load(catalog.settle(GateSettings(extractor="resnet18")))
    real, fake = features(images[:700]), features(images[700:1400] // 3 * 2)
    np.savez(folder / "given.npz", images=colour_images(), real=real, fake=fake)
    script = Path(__file__).with_name("peers.py")
    subprocess.run([ROOT / ".tools/peers/bin/python", "-I", script, folder], check=True)
    return folder, np.load(folder / "found.npz")


@pytest.mark.parametrize(
    "name",
    [
        "resnet18",
        "dinov2",
        "inception",
        "inception.safetensors",
        "canonical.pth",
        "canonical-old.pth",
    ],
)
def test_extractors_match(peers, name):
    folder, found = peers
    if (refusal := folder / f"{name}.refused").exists():
        pytest.skip(f"{refusal.read_text()} for these weights")
    settings = (
        GateSettings(weights=str(folder / name)) if "." in name else GateSettings(extractor=name)
    )
    ours = extractor.load(catalog.settle(settings))(colour_images())
    print(name, "differs by", np.abs(ours - found[name]).max(), "of", np.abs(found[name]).max())
    assert found[name].std(0).max() > 0.01
    np.testing.assert_allclose(ours, found[name], rtol=0, atol=1e-3)


def test_metrics_match(peers):
    folder, found = peers
    sets = {}
    for name in ("real", "fake"):
        features = np.load(folder / "given.npz")[name]
        arrays = {"features": features, "labels": np.full(700, ""), "groups": np.arange(700)}
        write_arrays(f"{folder}/{name}.npz", arrays)
        sets[name] = Described.from_counts({f"{folder}/{name}.npz": 700})
    comparison = Comparison(dict.fromkeys((CANDIDATE, FLOOR), Pair(**sets)))
    ours = analyse(comparison, BeamSettings(), f"{folder}/evaluation").overall[CANDIDATE]
    theirs = {name: name for name in ("precision", "recall", "density", "coverage")}
    theirs |= {"frechet": "frechet_inception_distance", "kid": "kernel_inception_distance_mean"}
    for name, their_name in theirs.items():
        print(name, ours[name], found[their_name])
        assert ours[name] == pytest.approx(found[their_name], rel=1e-3), name
