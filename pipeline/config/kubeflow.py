"""The `kubeflow` section of the config."""

import math
import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from components.settings import Text, no_credential
from pipeline.config import cron
from trainer.settings import Auto, Count, Integer, Positive, Section

SECRET_FOLDER = "/var/secrets/wgan"
GOOGLE_KEY = "key.json"
_MOST_CHIPS_ON_A_HOST = 8
# None for gs://: were a missing key file named, Google's clients would not try Workload Identity.
_USUAL_ROOT_KEYS = {"s3": ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}


def _like(pattern: str, example: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"should be like {example}")
        return text

    return AfterValidator(check)


def _valid_cron(schedule: str) -> str:
    cron.for_kubeflow(schedule)
    return schedule


Url = Annotated[str, _like(r"https?://[^\s/]+\S*", "https://host/path")]
ResourceName = Annotated[str, _like(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "my-name")]
SecretKey = Annotated[str, _like(r"key\.json|[A-Za-z_][A-Za-z0-9_]*", "key.json or AWS_REGION")]
Memory = Annotated[str, BeforeValidator(str), _like(r"[1-9]\d*[MGT]i?", "16Gi")]


class StepSettings(Section):
    """Sets one step's resources and retries. None leaves the step's own default."""

    cpu: Positive | None = None
    memory: Memory | None = None
    retries: Annotated[Integer, Field(ge=0)] | None = None


class CacheableStepSettings(StepSettings):
    """Sets the resources of a step whose result Kubeflow may cache."""

    cache: bool = True


class Steps(Section):
    """Holds the settings of each step on Kubeflow.

    Only two steps can be cached: the others must see the current data or served model.
    """

    plan: StepSettings = StepSettings()
    image_ingest: CacheableStepSettings = CacheableStepSettings()
    image_transform: CacheableStepSettings = CacheableStepSettings()
    served_model: StepSettings = StepSettings()
    data_check: StepSettings = StepSettings()
    trainer: StepSettings = StepSettings()
    gan_evaluator: StepSettings = StepSettings()
    serving_check: StepSettings = StepSettings()
    gated_pusher: StepSettings = StepSettings()
    report: StepSettings = StepSettings()
    results: StepSettings = StepSettings()
    alert: StepSettings = StepSettings()
    notify: StepSettings = StepSettings()


class Tpu(Section):
    """Names the trainer's TPU slice by GKE's node labels. The slice must have one host."""

    accelerator: Annotated[str, _like(r"tpu-[a-z0-9-]+", "tpu-v5-lite-podslice")]
    topology: Annotated[str, _like(r"[1-9]\d?(x[1-9]\d?){1,2}", "2x2")]

    @property
    def chips(self) -> int:
        return math.prod(map(int, self.topology.split("x")))

    @model_validator(mode="after")
    def _on_one_host(self) -> "Tpu":
        most = _MOST_CHIPS_ON_A_HOST if self.topology.count("x") == 1 else 4
        if self.chips > most:
            raise ValueError(
                f"kubeflow.tpu.topology {self.topology} spans several hosts, and a step runs on "
                f"one. Choose at most {most} chips"
            )
        return self


class Gpu(Section):
    """Sets the number and the kind of the trainer's GPUs."""

    count: Count = 1
    accelerator: ResourceName | None = None  # GKE's name for it, such as nvidia-l4


class KubeflowSettings(Section):
    """Holds the `kubeflow` section of the config."""

    image: Annotated[str, _like(r"\S+", "registry/wgan:1")] | None = None
    """The [container image](kubeflow.md#the-image) of every step. It is required."""
    root: Annotated[str, _like(r"(gs|s3|minio)://\S+", "gs://bucket/wgan")] | None = None
    """Where KFP keeps artifacts: `gs://`, `s3://` or `minio://`. If not set, the server decides."""
    host: Url | None = None
    """The address of KFP's API."""
    namespace: ResourceName = "kubeflow"
    """The Kubernetes namespace of the runs."""
    experiment: Text = "wgan-pipeline"
    """The KFP experiment under which they are filed."""
    schedule: Annotated[str, AfterValidator(_valid_cron)] | None = None
    """A five-part cron expression, in the scheduler's time zone, which is usually UTC."""

    tpu: Tpu | None = None
    """GKE's node labels, as in `{accelerator: tpu-v5-lite-podslice, topology: 2x2}`. The slice must
    have one host, and chips no newer than v5."""
    gpu: Gpu | None = None
    """As in `{count: 1, accelerator: nvidia-l4}`. The accelerator is optional."""
    steps: Steps = Steps()
    """Changes [a step's resources](kubeflow.md#steps), as in `{trainer: {cpu: 8, memory: 16Gi,
    retries: 3}}`."""
    service_account: ResourceName | None = None
    """The runs' Kubernetes service account."""
    secret: ResourceName | None = None
    """A Kubernetes secret. Each key becomes an environment variable, and one named `key.json`
    becomes Google's credentials."""
    root_keys: tuple[SecretKey, ...] | Auto = "auto"
    """The keys of that secret with which KFP's launcher opens `root`. For `gs://`, `auto` is none,
    which means Workload Identity. For `s3://` it is `AWS_ACCESS_KEY_ID` and
    `AWS_SECRET_ACCESS_KEY`."""
    volume: ResourceName | None = None
    """A PersistentVolumeClaim that user 1000 can write to."""
    mount: Annotated[str, _like(r"(/[^/]+)+", "/mnt/wgan")] = "/mnt/wgan"
    """Where each step sees that volume."""

    fail_when_blocked: bool = False
    """Makes a blocked model fail the run, so that the cluster's alerting sees it."""
    deadline_minutes: Annotated[Positive, Field(le=10**6)] | Literal["auto", "none"] = "auto"
    """[When a run is ended](kubeflow.md#the-deadline), or `none`."""

    @field_validator("image", "root", "host")
    @classmethod
    def _no_credential(cls, text: str | None) -> str | None:
        return text and no_credential(text)

    @property
    def keys_on_the_pod(self) -> tuple[str, ...]:
        if self.root_keys != "auto":
            return self.root_keys
        return _USUAL_ROOT_KEYS.get(str(self.root).partition(":")[0], ())
