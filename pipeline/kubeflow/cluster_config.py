"""What a config must hold to work on a cluster, where each step's own disk is thrown away."""

from components import storage
from pipeline.config import Config
from trainer.errors import InputError
from trainer.settings import uneven_batch


def checked(config: Config) -> Config:
    """With `train.device` named, so that a missing accelerator is an error and not a slow run."""
    settings = config.kubeflow
    if not settings.image:
        raise InputError("kubeflow.image is required: the image that docs/kubeflow.md builds.")
    if not config.serving.path:
        raise InputError("serving.path is required on Kubeflow, which has no work folder.")
    for name, path in (
        ("data.path", config.data.path),
        ("serving.path", config.serving.path),
        ("--temp_location in beam.args", config.beam.temp_location),
    ):
        on_volume = settings.volume and f"{path}/".startswith(f"{settings.mount}/")
        if path and not (storage.is_remote(path) or on_volume):
            raise InputError(
                f"{name} is {path}, which the cluster's steps cannot share. Use gs:// or s3://, "
                f"or name a kubeflow.volume and a path under {settings.mount}."
            )
    state_folder(config)
    train = config.train.model_copy(update={"device": _device(config)})
    return config.model_copy(update={"train": train})


def state_folder(config: Config) -> str:
    """For checkpoints and caches. An artifact will not do: it is uploaded only on success."""
    settings = config.kubeflow
    if settings.volume:
        return storage.join(settings.mount, "state")
    if settings.root and settings.root.startswith("gs://"):
        return storage.join(settings.root, "state")
    raise InputError(
        "Checkpoints need a place that TensorFlow can write to and that outlives a step. Set "
        "kubeflow.root to a gs:// folder, or name a kubeflow.volume."
    )


def _device(config: Config) -> str:
    tpu, gpu, train = config.kubeflow.tpu, config.kubeflow.gpu, config.train
    if tpu and gpu:
        raise InputError("Set kubeflow.tpu or kubeflow.gpu, not both.")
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
        if train.batch_size % count:
            raise InputError(uneven_batch(train.batch_size, count))
    return device
