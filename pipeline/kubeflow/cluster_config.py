"""What a config must hold to work on a cluster, where each step's own disk is thrown away."""

import re

from components.io import credentials, storage
from components.registry.folder import ServingFolder
from pipeline.config import Config
from pipeline.config.kubeflow import SECRET_FOLDER, KubeflowSettings
from trainer.common.errors import InputError
from trainer.settings import uneven_batch

# In minutes: to wait for nodes, read the data and judge; and for a budget that is not a time.
_BESIDE_TRAINING, _ALMOST_A_DAY = 6 * 60, 23 * 60
# The volumes that KFP and Argo put in every pod, and their places.
_TAKEN = {
    "kfp-launcher": "/kfp-launcher",
    "gcs-scratch": "/gcs",
    "s3-scratch": "/s3",
    "minio-scratch": "/minio",
    "dot-local-scratch": "/.local",
    "dot-cache-scratch": "/.cache",
    "dot-config-scratch": "/.config",
    "var-run-argo": "/var/run/argo",
    "tmp-dir-argo": None,
}


def checked(config: Config) -> Config:
    """Checks that the config can run on a cluster, and returns it with its deadline set.

    Its device is named too, so that a missing one is an error.
    """
    settings = config.kubeflow
    if not settings.image:
        raise InputError("kubeflow.image is required: the image that docs/kubeflow.md builds.")
    if not config.serving.path:
        raise InputError("serving.path is required on Kubeflow, which has no work folder.")
    for name, path in (
        ("data.path", config.data.path),
        ("data.holdout", config.data.test_path),
        ("serving.path", config.serving.path),
        ("train.warm_start", config.train.warm_start_path),
        ("--temp_location in beam.args", config.beam.temp_location),
    ):
        on_volume = settings.volume and f"{path}/".startswith(f"{settings.mount}/")
        if path and not (storage.is_remote(path) or on_volume):
            raise InputError(
                f"{name} is {path}, which the cluster's steps cannot share. Use gs:// or s3://, "
                f"or name a kubeflow.volume and a path under {settings.mount}."
            )
    state_folder(config)
    _require_mountable(settings)
    train = config.train.model_copy(update={"device": _device(config)})
    settings = settings.model_copy(update={"deadline_minutes": _deadline(config)})
    return config.model_copy(update={"train": train, "kubeflow": settings})


def _deadline(config: Config) -> float | str:
    stated, train = config.kubeflow.deadline_minutes, config.train
    if stated == "auto":
        return _ALMOST_A_DAY if train.steps else 2 * train.minutes + _BESIDE_TRAINING
    if stated != "none" and not train.steps and train.minutes >= stated:
        raise InputError(
            f"train.minutes is {train.minutes:g}, but a run is ended after {stated:g} minutes. "
            "Raise kubeflow.deadline_minutes in the config, and run or schedule it again."
        )
    return stated


def require_no_secrets(config: Config) -> None:
    """Raises InputError if the config holds a webhook, or a secret in `beam.args`.

    Whoever can see the cluster's pages can read a package and a run's parameters.
    """
    if config.webhook:
        raise InputError(
            "webhook is a secret, and a package is not. Put the address in the Kubernetes secret "
            "that kubeflow.secret names, under the key WGAN_WEBHOOK, and remove webhook from the "
            "config or give --set webhook=null."
        )
    for flag in credentials.secret_flags(config.beam.args):
        raise InputError(
            f"{flag} in beam.args may hold a secret, and a package is no place for one. Put its "
            "value in the Kubernetes secret that kubeflow.secret names, under a key such as "
            f"BEAM_SECRET, and write {flag}=${{BEAM_SECRET}}."
        )


def serving_folder(config: Config) -> ServingFolder:
    return ServingFolder(storage.join(str(config.serving.path), config.name))


def state_folder(config: Config) -> str:
    """Returns the folder for checkpoints and caches, which outlives any one step.

    An artifact will not do: it is uploaded only on success.
    """
    settings = config.kubeflow
    if settings.volume:
        return storage.join(settings.mount, "state")
    if settings.root and settings.root.startswith("gs://"):
        return storage.join(settings.root, "state")
    raise InputError(
        "Checkpoints need a place that TensorFlow can write to and that outlives a step. Set "
        "kubeflow.root to a gs:// folder, or name a kubeflow.volume."
    )


def _require_mountable(settings: KubeflowSettings) -> None:
    """KFP names a pod's volumes after the secret and the claim, under a volume's stricter rules."""
    for key, name, other in (
        ("secret", settings.secret, settings.volume),
        ("volume", settings.volume, settings.secret),
    ):
        if name and ("." in name or len(name) > 63 or name in (other, *_TAKEN)):
            raise InputError(
                f"kubeflow.{key} is {name}, which Kubernetes would refuse as a pod's volume. Use "
                "a name of at most 63 characters, with no dot, that no other volume there has: "
                "the secret and the claim must differ."
            )
    if settings.volume and settings.mount in (SECRET_FOLDER, *_TAKEN.values()):
        raise InputError(f"kubeflow.mount: every pod uses {settings.mount}. Choose another place.")
    if settings.root_keys not in ("auto", ()) and not settings.secret:
        raise InputError("kubeflow.root_keys names keys of a secret, so set kubeflow.secret too.")


def _device(config: Config) -> str:
    tpu, gpu, train = config.kubeflow.tpu, config.kubeflow.gpu, config.train
    if tpu and gpu:
        raise InputError("Set kubeflow.tpu or kubeflow.gpu, not both.")
    if tpu and re.match(r"tpu-v([6-9]|\d\d)", tpu.accelerator):
        raise InputError(
            f"kubeflow.tpu.accelerator is {tpu.accelerator}, a chip that is newer than the "
            "image's TensorFlow 2.16. Choose tpu-v5-lite-podslice or tpu-v5p-slice."
        )
    if train.device == "tpu" and not tpu:
        raise InputError(
            "train.device is tpu, so say which: "
            "kubeflow.tpu: {accelerator: tpu-v5-lite-podslice, topology: 2x2}."
        )
    device = "tpu" if tpu else "gpu" if gpu or train.device == "gpu" else "cpu"
    if train.device not in ("auto", device):
        raise InputError(f"train.device is {train.device}, but kubeflow.{device} is set.")
    if device != "cpu":
        count = tpu.chips if tpu else gpu.count if gpu else 1
        if problem := uneven_batch(train.batch_size, count):
            raise InputError(problem)
    return device
