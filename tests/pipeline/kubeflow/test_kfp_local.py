"""The compiled package under KFP's own local runner, with each step in a process of its own."""

import json
import subprocess
import sys

import pytest

from tests.support import ROOT, failed, fashion, wgan_json, write_images

pytestmark = pytest.mark.slow

CONFIG = """
name: shop
data: {{path: images, size: 16}}
train: {{steps: 300, width: 8, batch_size: 16, features: none, conditional: true}}
gate: {{extractor: resnet18, samples: 60, max_fid: 500,
       skip: [realism, artifacts, coverage, labels, second_opinion]}}
serving: {{path: serving}}
kubeflow: {{image: unused, volume: disk, mount: {home}}}
"""
# The newer kfp has exit handlers. It starts each step with `sys.executable`.
RUNNER = """
import json, sys
from kfp import components, local
sys.executable = sys.argv[1]
local.init(local.SubprocessRunner(use_venv=False), pipeline_root="root")
components.load_component_from_file("package.yaml")(**json.loads(sys.argv[2]))
"""


def test_a_first_run_pushes_and_a_worse_one_is_blocked_with_the_local_runners_figures(tmp_path):
    images, labels = fashion()
    write_images(tmp_path / "images", images[:600], labels)
    (tmp_path / "shop.yaml").write_text(CONFIG.format(home=tmp_path))
    wgan_json("kubeflow", "compile", "shop.yaml", "--out", "package.yaml", cwd=tmp_path)

    def pipeline(**arguments):
        command = [ROOT / ".tools/kfp/bin/python", "-I", "-c", RUNNER, sys.executable]
        subprocess.run([*command, json.dumps(arguments)], cwd=tmp_path, check=True)

    pipeline()
    # With a folder for Beam's workers, artifacts take the other way from step to step.
    pipeline(overrides=["train.steps=2", f"beam.args=[--temp_location={tmp_path}/beam]"])

    first, second = (
        json.loads(p.read_text()) for p in sorted(tmp_path.glob("serving/shop/runs/*"))
    )
    assert (first["verdict"], first["pushed_version"]) == ("blessed", 1)
    assert (second["baseline_version"], second["pushed_version"]) == (1, None)
    assert "baseline" in failed(second["checks"])
    assert second["candidate"].startswith(f"{tmp_path}/beam/")
    status = wgan_json("status", "--config", "shop.yaml", cwd=tmp_path)
    assert (status["served_version"], status["versions"][0]["runner"]) == (1, "kubeflow")

    wgan_json("run", "shop.yaml", "--set", "serving.path=elsewhere", cwd=tmp_path)
    (here,) = (json.loads(p.read_text()) for p in tmp_path.glob("elsewhere/shop/runs/*"))
    figures = [{k: v for k, v in r["metrics"].items() if type(v) is float} for r in (first, here)]
    assert figures[0] == pytest.approx(figures[1], rel=1e-9)
    assert first["data"] == here["data"]
