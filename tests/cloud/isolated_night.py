"""The main job: a TPU package under `kfp.local`, pre-empted once, with all its files on gs://.

No TPU takes part. The trainer runs the real TPUStrategy on four CPUs, and its record says so.
"""

import json
import os
import subprocess
import sys

from components.io import model_folder, storage
from components.registry import history
from components.registry.folder import ServingFolder
from pipeline.sample import ARCHIVE
from tests.cloud.emulator import PORT
from tests.support import ROOT, statuses, wgan_json

CONFIG = """
name: shop
data: {{path: {bucket}/photos.zip, size: 16}}
train: {{steps: 1600, batch_size: 32, width: 16, latent_size: 64, checkpoint_seconds: 5}}
gate: {{extractor: resnet18, samples: 300}}
serving: {{path: {bucket}/serving}}
kubeflow:
  image: python-unused
  root: {bucket}/pipelines
  tpu: {{accelerator: tpu-v5-lite-podslice, topology: 2x2}}
  fail_when_blocked: true
"""
# The newer kfp has conditions and retries. It starts each step with `sys.executable`.
RUNNER = """
import sys
from kfp import components, local
sys.executable = sys.argv[1]
local.init(local.SubprocessRunner(use_venv=False), pipeline_root="root")
components.load_component_from_file("package.yaml")()
"""


def test_a_preempted_trainer_resumes_its_model_is_pushed_and_the_next_night_is_quiet(
    bucket, tmp_path
):
    storage.copy(str(ARCHIVE), f"{bucket}/photos.zip")
    (tmp_path / "shop.yaml").write_text(CONFIG.format(bucket=bucket))
    wgan_json("kubeflow", "compile", "shop.yaml", "--out", "package.yaml", cwd=tmp_path)
    pod, log = tmp_path / "pod", tmp_path / "pods.log"
    pod.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ROOT}/tests/cloud/pod.py" "$@"\n')
    pod.chmod(0o755)
    listing = f"http://127.0.0.1:{PORT}/storage/v1/b/{bucket[5:]}/o?prefix=pipelines/state/training"
    environment = os.environ | {"PODS_LOG": str(log), "STATE_LISTING": listing}

    def night():
        log.write_text("")
        command = [ROOT / ".tools/kfp/bin/python", "-I", "-c", RUNNER, pod]
        subprocess.run(command, cwd=tmp_path, env=environment, check=True)
        return log.read_text().splitlines()

    assert [pod for pod in night() if "TPU" in pod] == ["trainer on a TPU"] * 2
    serving = ServingFolder(f"{bucket}/serving/shop")
    (first,) = history.recent(serving, 5)
    assert (first.verdict, first.model) == ("blessed", f"{bucket}/serving/shop/1")
    assert (first.turned_off, statuses(first.checks)["replicas"]) == ([], "passed")
    assert 0 < first.training.resumed_from_step < first.training.steps
    assert model_folder.is_as_pushed(first.model)
    events = map(json.loads, storage.read(f"{first.model}/{model_folder.RECORD}").splitlines())
    assert {(e["device"], e["replicas"]) for e in events if "device" in e} == {("tpu-rehearsal", 4)}

    assert night() == ["plan", "alert", "notify"]
    shown = wgan_json("status", "--config", "shop.yaml", cwd=tmp_path)
    assert shown["served_version"] == 1
    assert [run["unchanged"] for run in shown["runs"]] == [False, True]
