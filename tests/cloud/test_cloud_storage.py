"""Each of these starts the tests of one `isolated_*.py`, which cannot reach beyond loopback."""

from pathlib import Path

import pytest

from tests.cloud.emulator import run_isolated
from tests.support import require_tool
from trainer.networks.pretrained import hub

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


def test_data_leases_and_killed_pushes_on_gs(tmp_path):
    run_isolated(HERE / "isolated_storage.py", tmp_path)


def test_the_first_night_on_a_rehearsed_tpu(tmp_path):
    require_tool("kfp", "installed")
    for repository in (hub.RESNET, hub.TORCHVISION_RESNET, hub.DINOV2):  # while it can
        hub.fetch(repository, "run this test online")
    run_isolated(HERE / "isolated_night.py", tmp_path)
