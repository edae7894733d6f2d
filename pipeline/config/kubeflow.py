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
    """None leaves the step's own default."""

    cpu: Positive | None = None
    memory: Memory | None = None
    retries: Annotated[Integer, Field(ge=0)] | None = None


class CacheableStepSettings(StepSettings):
    cache: bool = True


class Steps(Section):
    """Only two steps can be cached: the others must see today's data or today's served model."""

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
    count: Count = 1
    accelerator: ResourceName | None = None  # GKE's name for it, such as nvidia-l4


class KubeflowSettings(Section):
    image: Annotated[str, _like(r"\S+", "registry/wgan:1")] | None = None
    root: Annotated[str, _like(r"(gs|s3|minio)://\S+", "gs://bucket/wgan")] | None = None
    host: Url | None = None
    namespace: ResourceName = "kubeflow"
    experiment: Text = "wgan-pipeline"
    schedule: Annotated[str, AfterValidator(_valid_cron)] | None = None

    tpu: Tpu | None = None
    gpu: Gpu | None = None
    steps: Steps = Steps()
    service_account: ResourceName | None = None
    secret: ResourceName | None = None
    root_keys: tuple[SecretKey, ...] | Auto = "auto"  # those of the secret that open `root`
    volume: ResourceName | None = None  # a PersistentVolumeClaim
    mount: Annotated[str, _like(r"(/[^/]+)+", "/mnt/wgan")] = "/mnt/wgan"

    fail_when_blocked: bool = False
    deadline_minutes: Annotated[Positive, Field(le=10**6)] | Literal["auto", "none"] = "auto"

    @field_validator("image", "root", "host")
    @classmethod
    def _no_credential(cls, text: str | None) -> str | None:
        return text and no_credential(text)

    @property
    def keys_on_the_pod(self) -> tuple[str, ...]:
        if self.root_keys != "auto":
            return self.root_keys
        return _USUAL_ROOT_KEYS.get(str(self.root).partition(":")[0], ())
