"""One model's nights on the real backend, in order: each goes on from the one before."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml

from components.io import model_folder
from components.registry import failures, history
from components.registry.folder import ServingFolder
from pipeline.sample import ARCHIVE
from tests import servers
from tests.cluster.backend import API_PORT, KEYS, kubectl, secret, until
from tests.support import ROOT, wgan, wgan_json

SERVING = ServingFolder("s3://mlpipeline/serving/shop")
# The rehearsal's CPU is slow in bfloat16.
CONFIG = f"""
name: shop
data: {{path: /mnt/wgan/photos.zip, size: 16}}
train: {{steps: 1600, batch_size: 32, width: 16, latent_size: 64, precision: float32,
        checkpoint_seconds: 2}}
gate: {{extractor: resnet18, samples: 300}}
serving: {{path: "s3://mlpipeline/serving"}}
kubeflow:
  image: unused
  host: http://127.0.0.1:{API_PORT}
  volume: state
  secret: keys
  schedule: "* * * * *"
  tpu: {{accelerator: tpu-v5-lite-podslice, topology: 1x1}}
  fail_when_blocked: true
"""
MISSING_ADVICE = "does not retry a step whose node shuts down"


@pytest.fixture(scope="module", autouse=True)
def webhook(kubelet):
    shutil.copy(ARCHIVE, kubelet.volume / "photos.zip")
    Path("shop.yaml").write_text(CONFIG)
    with servers.webhook() as server:
        secret("keys", KEYS | {"WGAN_WEBHOOK": server.url})
        yield server


def night(*settings, code=0):
    """What it prints as JSON, and on standard error."""
    flags = (f"--set={one}" for one in settings)
    done = wgan("kubeflow", "run", "shop.yaml", "--wait", "--json", *flags, timeout=1800)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout), done.stderr


def at_once(pod):
    return True


def after_a_new_checkpoint():
    first = {}

    def is_due(pod):
        files = pod.kubelet.volume.glob("state/training/*/*/checkpoint.safetensors")
        stamps = [file.stat().st_mtime for file in files]
        return first.setdefault("stamps", stamps) != stamps

    return is_due


def test_on_a_stock_kfp_a_failed_step_is_told_of_and_not_retried(kubelet, webhook):
    kubelet.faults["driver"].append(("delete", at_once))
    result, said = night("data.path=/mnt/wgan/none", code=1)
    assert "ended as FAILED" in result["error"]
    assert kubelet.steps() == [("driver", "delete"), ("plan", 1), ("notify", 0)]
    assert (webhook.told[-1]["event"], "/none" in webhook.told[-1]["text"]) == ("failed", True)
    assert MISSING_ADVICE in said


def test_the_docs_change_to_argo_keeps_the_rest_of_kfps_defaults():
    page = (ROOT / "docs/kubeflow.md").read_text()
    old, new = re.search(r"```diff\n- *(.+)\n\+ *(.+)\n```", page).groups()
    stored = yaml.safe_load(kubectl("get configmap workflow-controller-configmap -o yaml"))
    before = stored["data"]["workflowDefaults"]
    assert before.count(old) == 1
    stored["data"]["workflowDefaults"] = after = before.replace(old, new)
    kubectl("replace --validate=false -f -", stored)
    spec = yaml.safe_load(after)["spec"]
    assert spec["ttlStrategy"] == yaml.safe_load(before)["spec"]["ttlStrategy"]
    assert spec["templateDefaults"]["retryStrategy"]["limit"] == "2"


def test_a_pod_that_stays_pending_ends_its_night_and_the_next_one_runs(kubelet, webhook):
    kubelet.faults["plan"].append(("pending", None))
    told, settings = len(webhook.told), ("kubeflow.deadline_minutes=2", "data.path=/mnt/wgan/none")
    wgan_json("kubeflow", "schedule", "shop.yaml", *(f"--set={one}" for one in settings))
    # Argo looks at a workflow in which nothing happens every 20 minutes.
    until(lambda: ("plan", 1) in kubelet.ended, 1800)  # the next run's, which finds no data
    wgan_json("kubeflow", "schedule", "shop.yaml", "--pause")
    until(lambda: kubelet.ended.count(("notify", 0)) == 2, 600)
    assert kubelet.steps()[:3] == [("plan", "pending"), ("notify", 0), ("plan", 1)]
    first, second = (one["error"] for one in webhook.told[told:])
    assert ("at the deadline" in first, "/none" in second) == (True, True)
    assert [one.error for one in failures.recent(SERVING, 2)] == [first, second]


def test_a_schedule_fires_and_its_night_outlasts_each_kind_of_preemption(kubelet, webhook):
    kubelet.faults["driver"].append(("delete", at_once))
    kubelet.faults["trainer"] += [(how, after_a_new_checkpoint()) for how in ("shutdown", "delete")]
    told = len(webhook.told)
    wgan_json("kubeflow", "schedule", "shop.yaml")
    until(lambda: kubelet.ended)
    wgan_json("kubeflow", "schedule", "shop.yaml", "--pause")
    until(lambda: ("notify", 0) in kubelet.ended, 1800)

    assert [one for one in kubelet.steps() if one[1]] == [
        ("driver", "delete"),
        ("trainer", "shutdown"),
        ("trainer", "delete"),
    ]
    (record,) = history.recent(SERVING, 5)
    assert (record.verdict, record.pushed_version, record.turned_off) == ("blessed", 1, [])
    assert 0 < record.training.resumed_from_step < record.training.steps
    assert model_folder.is_as_pushed(record.model)
    assert [(one["event"], one["pushed_version"]) for one in webhook.told[told:]] == [
        ("verdict", 1)
    ]
    assert {path.stat().st_uid for path in (kubelet.volume / "state").rglob("*")} == {1000}


def test_a_night_with_nothing_new_starts_no_trainer(kubelet):
    result, said = night()
    assert (result["unchanged"], result["state"]) == (True, "SUCCEEDED")
    assert kubelet.steps() == [("plan", 0), ("alert", 0), ("notify", 0)]
    assert MISSING_ADVICE not in said


def test_a_blocked_night_fails_the_run_only_if_it_is_meant_to(kubelet, webhook):
    result, _ = night("train.steps=2", code=3)
    assert (result["state"], webhook.told[-1]["verdict"]) == ("FAILED", "blocked")
    steps = kubelet.steps()
    assert [one for one in steps if one[1]] == [("alert", 1)] * 3  # KFP's own two retries
    assert steps.count(("trainer", 0)) == 1
    result, _ = night("train.steps=2", "kubeflow.fail_when_blocked=false", code=3)
    assert (result["state"], SERVING.served()) == ("SUCCEEDED", 1)


def test_a_staged_model_is_promoted():
    settings = "serving.approval=true", "serving.path=s3://mlpipeline/other"
    result, _ = night(*settings)
    assert (result["staged"], result["pushed_version"]) == (result["run_id"], None)
    Path("other.yaml").write_text(CONFIG.replace("mlpipeline/serving", "mlpipeline/other"))
    promoted = wgan_json("promote", "--config=other.yaml")
    assert (promoted["pushed_version"], model_folder.is_as_pushed(promoted["model"])) == (1, True)
