"""Which feature extractors there are, and where their weights come from."""

import hashlib
from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from components.evaluator.extractors import torch_file
from components.io import storage
from components.settings import GateSettings
from trainer.common.errors import InputError, WganError
from trainer.networks.pretrained import hub

_DIGITS = 12  # of a file's SHA-256


@dataclass(frozen=True)
class Kind:
    """A feature network: its code, its input size and where its weights are published."""

    module: str  # with a `features` function
    side: int  # px
    repository: str
    telltale: str  # a weight that only this network has


SECOND_OPINION = "dinov2_84"  # a seventh of the tokens, and so of the time
KINDS = {
    "inception": Kind(
        f"{__package__}.inception", 299, hub.INCEPTION, "Mixed_7c.branch_pool.bn.bias"
    ),
    "resnet18": Kind("trainer.networks.pretrained.resnet", 112, hub.RESNET, "layer4.1.bn2.bias"),
    "dinov2": Kind(f"{__package__}.dinov2", 224, hub.DINOV2, "embeddings.cls_token"),
    SECOND_OPINION: Kind(f"{__package__}.dinov2", 84, hub.DINOV2, "embeddings.cls_token"),
}


@dataclass(frozen=True)
class Choice:
    """A chosen feature extractor, with its exact weights and precision."""

    name: str
    weights: str | None  # a file; None is the hub's
    digest: str
    precision: str

    @property
    def title(self) -> str:
        """Returns a name for the weights, since figures from different ones cannot be compared."""
        source = self.weights.rsplit("/", 1)[-1] if self.weights else KINDS[self.name].repository
        rounded = "" if self.precision == "float32" else f", in {self.precision}"
        return f"{source} (sha256 {self.digest}){rounded}"

    @property
    def distance_name(self) -> str:
        names = {"inception": "FID", SECOND_OPINION: "distance under DINOv2"}
        return names.get(self.name, "Fréchet distance")

    def read_weights(self) -> dict[str, np.ndarray]:
        path = self.weights or _download(self.name)
        if _digest(content := storage.read(path)) != self.digest:
            raise WganError(
                f"{path} is not the file that this run began with. Run again, and check that "
                "Beam's workers have the same weights."
            )
        return _parse(path, content)


def settle(settings: GateSettings) -> Choice:
    """Returns the extractor that the settings ask for, once its weights are found.

    Call it before training, so that a failure costs nothing.
    """
    choice = _from_file(settings.weights, settings) if settings.weights else _from_hub(settings)
    if choice.name == "dinov2" and choice.precision != "float32":
        raise InputError("gate.precision must be float32 with the dinov2 extractor.")
    return choice


def dinov2() -> Choice:
    """Returns the DINOv2 extractor, for classes, grades and the second opinion.

    Training never uses it.
    """
    path = _download(SECOND_OPINION)
    return Choice(SECOND_OPINION, None, _digest(storage.read(path)), "float32")


def uses_extractor(settings: GateSettings) -> bool:
    """Returns whether `quality` or `baseline`, which need the gate's extractor, is turned on."""
    return not {"quality", "baseline"} <= {*settings.skip}


def _from_hub(settings: GateSettings) -> Choice:
    name = "inception" if settings.extractor == "auto" else settings.extractor
    return Choice(name, None, _digest(storage.read(_download(name))), settings.precision)


def _from_file(path: str, settings: GateSettings) -> Choice:
    if not storage.is_file(path):
        raise InputError(f"gate.weights: {path} is not a file.")
    content = storage.read(path)
    weights = _parse(path, content)
    wanted = [n for n in KINDS if settings.extractor in ("auto", n) and n != SECOND_OPINION]
    if settings.extractor == "auto" and settings.max_fid != "auto":
        wanted = ["inception"]
    for name in wanted:
        # Deeper ResNets share ResNet-18's names, and add a third block.
        if KINDS[name].telltale in weights and "layer2.2.conv1.weight" not in weights:
            return Choice(name, path, _digest(content), settings.precision)
    raise InputError(
        f"gate.weights: {path} does not hold the weights of {' or '.join(wanted)}. "
        "Name the right file, or set gate.extractor to match it."
    )


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:_DIGITS]


def _parse(path: str, content: bytes) -> dict[str, np.ndarray]:
    try:
        is_safetensors = content[8:9] == b"{"
        weights = safetensors.numpy.load(content) if is_safetensors else torch_file.load(content)
        return {name: array.astype(np.float32) for name, array in weights.items()}
    except Exception as error:  # a broken pickle can raise nearly anything
        raise InputError(
            f"{path} is not a safetensors file or a PyTorch state dict ({error}). Fetch it again."
        ) from error


def _download(name: str) -> str:
    advice = (
        f"name a copy of {hub.FILE_NAME} in gate.weights, or choose another gate.extractor"
        if name != SECOND_OPINION
        else "set gate.skip=second_opinion and data.labels=none"
    )
    return hub.fetch(KINDS[name].repository, advice)
