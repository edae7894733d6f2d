"""Published weights, from the Hugging Face hub or its cache on this machine."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from trainer.common import progress
from trainer.common.errors import WganError

RESNET, DINOV2 = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
# The same network, from torchvision's training. No extractor has these weights.
TORCHVISION_RESNET = "timm/resnet18.tv_in1k"
INCEPTION = "timm/inception_v3.tv_in1k"
FILE_NAME = "model.safetensors"


class Pin(NamedTuple):
    """Fixes a repository's weights to one revision and one hash."""

    revision: str
    sha256: str  # of its file


# A checkpoint and a distance mean nothing under other weights, so these never follow `main`.
PINS = {
    RESNET: Pin(
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    TORCHVISION_RESNET: Pin(
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
    ),
    DINOV2: Pin(
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    ),
    INCEPTION: Pin(
        "393d84cc85c467d8fbc0dc81a65c04e87a32572c",
        "9c452c63a67fd03a38a78c401ba12d4be0e926df63c93403de3a29f6df20fefb",
    ),
}


class NotFetched(WganError):
    """Signals that pretrained weights could not be downloaded."""


def fetch(repository: str, advice: str) -> str:
    """Returns the path of the pinned weights, which are downloaded unless a sound copy is cached.

    `advice` tells the user another way to go on if the download fails.
    """
    import huggingface_hub  # slow to import, and not needed with a local file

    revision, sha256 = PINS[repository]
    cached = huggingface_hub.try_to_load_from_cache(repository, FILE_NAME, revision=revision)
    if is_cached := isinstance(cached, str):
        if _sha256(cached) == sha256:
            return str(cached)
        progress.warn(f"The weights in {cached} are damaged, so they are fetched again.")
    try:
        path = huggingface_hub.hf_hub_download(
            repository, FILE_NAME, revision=revision, force_download=is_cached
        )
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        raise NotFetched(
            f"The weights of {repository} could not be fetched from huggingface.co "
            f"({type(error).__name__}). To work offline, copy the Hugging Face cache (HF_HOME) "
            f"from a machine that has them, or {advice}."
        ) from error
    if _sha256(path) != sha256:
        raise WganError(
            f"{path} was just fetched, but is not the file that this release was made with. Check "
            "the disk and any mirror (HF_ENDPOINT), and run again."
        )
    return str(path)


def _sha256(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
