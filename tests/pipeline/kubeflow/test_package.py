import json
import re

import numpy as np
import pytest
import yaml

from components.pusher.push import push
from components.registry import status
from components.registry.folder import ServingFolder
from pipeline.config import reading
from pipeline.config.kubeflow import Steps
from pipeline.kubeflow import cluster_config, entry, handoff, nodes, package
from tests import servers
from tests.blessings import make_believe
from tests.pipeline.kubeflow.backend import Backend
from tests.support import ROOT, fashion, statuses
from trainer.common.errors import InputError

EXAMPLE = str(ROOT / "examples/nightly-tpu.yaml")


def example(*overrides):
    return cluster_config.checked(reading.load(EXAMPLE, overrides))


def compiled(*overrides):
    """Each step's task, container and Kubernetes settings."""
    spec, *platform = yaml.safe_load_all(package.compiled(example(*overrides)))
    placed = platform[0]["platforms"]["kubernetes"]["deploymentSpec"]["executors"]
    return {
        name.replace("-", "_"): task
        | spec["deploymentSpec"]["executors"][f"exec-{name}"]["container"]
        | placed.get(f"exec-{name}", {})
        for component in (spec["root"], *spec["components"].values())
        for name, task in component.get("dag", {}).get("tasks", {}).items()
        if not name.startswith(("condition", "exit-handler"))
    }


@pytest.fixture(scope="module")
def steps():
    return compiled("kubeflow.secret=keys", "kubeflow.volume=disk")


def test_the_package_has_the_graphs_own_nodes_and_edges(steps):
    graph = nodes.by_step(example(), {"run_id": "", "code_version": ""}, "")
    assert (
        set(steps) - {"alert_2"}
        == {*graph, "plan", "results", "alert", "notify"}
        == set(Steps.model_fields)
    )
    for name, node in graph.items():
        needs = {task.replace("-", "_") for task in steps[name].get("dependentTasks", [])}
        assert needs == {nodes.step_name(one.id) for one in node.upstream_nodes}
    assert {step["image"] for step in steps.values()} == {example().kubeflow.image}


def test_only_the_trainer_lands_on_the_tpu(steps):
    trainer = steps["trainer"]
    assert trainer["nodeSelector"]["labels"] == {
        "cloud.google.com/gke-tpu-accelerator": "tpu-v5-lite-podslice",
        "cloud.google.com/gke-tpu-topology": "2x2",
    }
    accelerator = trainer["resources"]["accelerator"]
    assert (accelerator["resourceType"], accelerator["resourceCount"]) == ("google.com/tpu", "4")
    assert trainer["tolerations"][0]["key"] == "google.com/tpu"
    assert trainer["retryPolicy"]["maxRetryCount"] == 10
    for key in ("nodeSelector", "tolerations"):
        assert [name for name, step in steps.items() if key in step] == ["trainer"]
    assert [name for name, step in steps.items() if "TPU" in str(step["env"])] == ["trainer"]


def test_with_nothing_new_only_the_plan_and_the_alert_get_a_pod():
    spec, _ = yaml.safe_load_all(package.compiled(example()))
    tasks = spec["components"]["comp-exit-handler-1"]["dag"]["tasks"]
    assert set(tasks) == {"plan", "condition-2", "condition-3"}
    assert tasks["condition-2"]["triggerPolicy"]["condition"].endswith("plan-Output'] == 'yes'")
    assert list(spec["components"]["comp-condition-3"]["dag"]["tasks"]) == ["alert-2"]


def test_argo_can_parse_every_retry_and_allows_it_after_a_long_training(steps):
    policies = [step["retryPolicy"] for name, step in steps.items() if "alert" not in name]
    for policy in policies:
        assert policy["backoffFactor"] == int(policy["backoffFactor"])  # it is read by Atoi
        last_wait = (
            int(policy["backoffDuration"][:-1]) * policy["backoffFactor"] ** policy["maxRetryCount"]
        )
        assert last_wait <= 600
        assert int(policy["backoffMaxDuration"][:-1]) > 30 * 24 * 3600  # from the first pod
    assert len(policies) == 12


def test_the_launcher_finds_the_roots_credentials_on_every_pod(steps):
    google = {"name": "GOOGLE_APPLICATION_CREDENTIALS", "value": "/var/secrets/wgan/key.json"}
    with_key = compiled("kubeflow.secret=keys", "kubeflow.root_keys=[key.json]")
    assert all(google in step["env"] for step in with_key.values())
    assert {step["secretAsVolume"][0]["mountPath"] for step in steps.values()} == {
        "/var/secrets/wgan"
    }
    on_s3 = compiled("kubeflow.secret=keys", "kubeflow.volume=disk", "kubeflow.root=s3://b/root")
    for step in on_s3.values():
        variables = [one["envVar"] for one in step["secretAsEnv"][0]["keyToEnv"]]
        assert variables == ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]


def test_the_documented_recipe_leaves_googles_clients_to_workload_identity(tmp_path):
    page = (ROOT / "docs/kubeflow.md").read_text()
    name, key = re.search(r"create secret generic (\S+) .*--from-file=(\w+)=", page).groups()
    for step in compiled().values():
        assert step["secretAsVolume"][0]["secretName"] == name
        assert "secretAsEnv" not in step
        assert "GOOGLE_APPLICATION_CREDENTIALS" not in str(step["env"])
    (tmp_path / key).write_text("https://example.org/hook\n")
    assert entry.secret_variables(tmp_path) == {"WGAN_WEBHOOK": "https://example.org/hook"}


def test_the_deadline_follows_from_the_budget_and_no_override_may_outlast_it():
    def seconds(*overrides):
        _, platform = yaml.safe_load_all(package.compiled(example(*overrides)))
        return platform["platforms"]["kubernetes"].get("pipelineConfig")

    assert seconds() == {"activeDeadlineSeconds": 7 * 3600}
    assert seconds("kubeflow.deadline_minutes=none") is None
    with pytest.raises(InputError, match="ended after 420 minutes"):
        cluster_config.checked(reading.from_tree(example().model_dump(), ["train.minutes=500"], ""))


def test_a_run_whose_first_step_never_started_is_recorded_once(tmp_path, webhook, monkeypatch):
    backend = on_a_volume(tmp_path)
    config = backend.value(backend.tasks["plan"]["inputs"]["parameters"]["config"], {})
    (note := tmp_path / "note.json").write_text('{"format": 1, "error": "Of last night."}')
    monkeypatch.setenv(entry.ERROR_FILE, str(note))
    config = config.replace("gs://my-bucket/photos", f"{tmp_path}/photos")
    for _ in range(2):  # as under a retry
        entry.notify(config, [], "kfp-run-9")
    (row,) = status.describe_folder(ServingFolder(f"{tmp_path}/serving/shoes"), 5)["runs"]
    assert (row["kubeflow_run"], row["error"]) == ("kfp-run-9", webhook.told[0]["error"])
    assert "at the deadline, after 420 minutes" in row["error"]


def test_resources_caches_and_mounts(steps):
    cached = {name for name, step in steps.items() if step["cachingOptions"].get("enableCache")}
    assert cached == {"image_ingest", "image_transform"}
    resources = steps["gan_evaluator"]["resources"]
    assert (resources["resourceCpuRequest"], resources["resourceMemoryLimit"]) == ("8", "16Gi")
    for step in steps.values():
        assert step["secretAsVolume"][0]["secretName"] == "keys"
        assert step["pvcMount"][0]["mountPath"] == "/mnt/wgan"


def test_a_gpu_and_a_steps_own_settings():
    own = "kubeflow.steps={image_ingest: {cache: false, retries: 0}}"
    steps = compiled("kubeflow.tpu=null", "kubeflow.gpu={count: 2, accelerator: nvidia-l4}", own)
    accelerator = steps["trainer"]["resources"]["accelerator"]
    assert (accelerator["resourceType"], accelerator["resourceCount"]) == ("nvidia.com/gpu", "2")
    assert not steps["image_ingest"]["cachingOptions"]
    assert "retryPolicy" not in steps["image_ingest"]


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        (["kubeflow.image=null"], "kubeflow.image is required"),
        (["serving.path=null"], "serving.path is required"),
        (["serving.path=/mnt/wgan/serving"], "cannot share"),
        (["kubeflow.volume=disk", "data.path=/mnt/wgan2"], "cannot share"),
        (["kubeflow.root=minio://bucket"], "Checkpoints need a place"),
        (["kubeflow.tpu=null", "train.device=tpu"], "say which"),
        (["train.device=cpu"], "kubeflow.tpu is set"),
        (["train.batch_size=10"], "multiple of the number of replicas"),
        (["kubeflow.tpu={accelerator: tpu-v4-podslice, topology: 2x2x2}"], "several hosts"),
        (["kubeflow.tpu={accelerator: tpu-v6e-slice, topology: 2x2}"], "newer than the image"),
        (["kubeflow.secret=wgan", "kubeflow.volume=wgan"], "secret and the claim must differ"),
        (["kubeflow.secret=my.keys"], "kubeflow.secret is my.keys"),
        ([f"kubeflow.volume={'a' * 64}"], "at most 63"),
        (["kubeflow.volume=gcs-scratch"], "no other volume"),
        (["kubeflow.volume=disk", "kubeflow.mount=/gcs"], "every pod uses /gcs"),
        (["kubeflow.root_keys=[key.json]", "kubeflow.secret=null"], "set kubeflow.secret too"),
        (["kubeflow.schedule=0 0 3 * * *"], "five-part cron"),
        (["kubeflow.steps={trainer: {memory: 8}}"], r"kubeflow.steps.trainer.memory .* like 16Gi"),
        (["kubeflow.steps={trainr: {cpu: 8}}"], "Did you mean kubeflow.steps.trainer"),
        (["kubeflow.steps={served_model: {cache: true}}"], "served_model.cache is not a setting"),
    ],
)
def test_a_config_that_would_go_wrong_on_a_cluster_is_refused(overrides, words):
    with pytest.raises(InputError, match=words):
        example(*overrides)


def test_text_that_a_runner_would_substitute_survives():
    value = {"path": "/usr/lib/python3/{{$.inputs}}"}
    assert json.loads(handoff.encode(value)) == value
    assert "python3" not in handoff.encode(value)
    assert "{{" not in handoff.encode(value)


def test_a_secrets_keys_become_variables(tmp_path):
    for name in ("AWS_ACCESS_KEY_ID", "key.json"):
        (tmp_path / name).write_text("abc\n")
    assert entry.secret_variables(tmp_path) == {
        "AWS_ACCESS_KEY_ID": "abc",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path / "key.json"),
    }


def test_the_launchers_paths_are_recorded_as_uris():
    assert handoff.lasting_uri("/gcs/bucket/run/report") == "gs://bucket/run/report"
    assert handoff.lasting_uri("/mnt/gcs/report") == "/mnt/gcs/report"


@pytest.fixture
def webhook(monkeypatch):
    with servers.webhook() as server:
        monkeypatch.setenv("WGAN_WEBHOOK", server.url)  # as the secret would
        yield server


def on_a_volume(folder):
    settings = ["kubeflow.tpu=null", "kubeflow.volume=disk", f"kubeflow.mount={folder}"]
    settings += [f"serving.path={folder}/serving", "kubeflow.secret=keys"]
    return Backend(package.compiled(example(*settings)), folder)


def test_every_task_runs_on_the_backends_payloads(tmp_path, webhook, capsys):
    np.save(tmp_path / "images.npy", fashion()[0][:500])
    backend = on_a_volume(tmp_path)
    small = ["train.steps=2", "train.width=4", "train.features=none", "data.size=16"]
    given = {
        "data_path": f"{tmp_path}/images.npy",
        "overrides": [*small, "gate.extractor=resnet18", "train.warm_start=true"],
    }
    with pytest.raises(SystemExit):  # the example sets fail_when_blocked
        backend.run(**given)
    assert "Error: shoes: Blocked by quality" in capsys.readouterr().err

    (told,) = webhook.told
    assert (told["verdict"], told["model"], told["kubeflow_run"]) == ("blocked", None, "kfp-run-7")
    assert any("training starts afresh" in warning for warning in told["warnings"])  # the trainer's
    assert statuses(told["checks"])["serving"] == "passed"
    metrics = backend.metadata["results"]["artifacts"]["metrics"]["artifacts"][0]["metadata"]
    assert (metrics["blessed"], metrics["frechet"]) == (0, told["metrics"]["frechet"])
    page = backend.stored("results", "page").read_text()
    assert "Blocked by quality" in page
    assert webhook.url not in page
    shown = status.describe_folder(ServingFolder(f"{tmp_path}/serving/shoes"), 5)
    assert (shown["served_version"], [run["runner"] for run in shown["runs"]]) == (
        None,
        ["kubeflow"],
    )
    assert list(tmp_path.glob("state/training/shoes/*/checkpoint.safetensors"))

    config = backend.value(backend.tasks["plan"]["inputs"]["parameters"]["config"], {})

    def plan_again(*more):
        return entry.plan(
            config, given["data_path"], [*given["overrides"], *more], "kfp-run-8", True
        )

    quiet = plan_again()
    assert quiet["has_work"] == "no"
    assert json.loads(quiet["verdict"])["verdict"] == "blocked"
    entry.notify(config, given["overrides"], "kfp-run-8")
    again = webhook.told[-1]
    assert again | {"run_id": ""} == told | {"run_id": "", "kubeflow_run": "kfp-run-8"}
    assert plan_again("train.seed=1")["has_work"] == "yes"
    serving = ServingFolder(f"{tmp_path}/serving/shoes")
    assert plan_again()["has_work"] == "no"
    push(make_believe(tmp_path / "other"), serving, 5)  # another baseline may give another verdict
    assert plan_again()["has_work"] == "yes"
