import json
import subprocess

import numpy as np
import pytest

from benchmarks.on_jax import bundle
from components.generator import Generator
from tests.support import ROOT, require_tool
from tests.trainer.rig import small_data
from trainer.settings import TrainSettings


@pytest.mark.slow
def test_jax_takes_the_steps_that_tensorflow_does_and_its_weights_can_be_served(tmp_path):
    require_tool("jax", "installed")
    data, settings = small_data(), TrainSettings(batch_size=8, width=8, conditional=True)
    packed, weights = tmp_path / "bundle.npz", tmp_path / "weights.npz"
    bundle.pack(data, settings, packed)
    command = [ROOT / ".tools/jax/bin/python", "-m", "benchmarks.on_jax.train", packed, weights]
    found = json.loads(subprocess.check_output([*command, "3"], cwd=ROOT))
    assert found["difference_from_tensorflow"] < 0.01
    assert found["steps"] > 2 and np.isfinite(found["critic_loss"])
    bundle.unpack(data, settings, packed, weights, tmp_path / "model")
    assert Generator(str(tmp_path / "model")).images(range(2), [0, 1]).std() > 0
