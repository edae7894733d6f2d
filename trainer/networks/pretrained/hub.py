"""Published weights, from the Hugging Face hub or its cache on this machine."""

import hashlib
from pathlib import Path

from trainer.common import progress
from trainer.common.errors import WganError

RESNET, DINOV2 = "timm/resnet18.a1_in1k", "facebook/dinov2-small"
# The same network, from torchvision's training. No extractor has these weights.
TORCHVISION_RESNET = "timm/resnet18.tv_in1k"
FILE_NAME = "model.safetensors"


class NotFetched(WganError):
    pass


def fetch(repository: str, advice: str) -> str:
    """The file's path. `advice` is the other way to go on if it cannot be had."""
    import huggingface_hub  # slow to import, and not needed with a local file

    cached = huggingface_hub.try_to_load_from_cache(repository, FILE_NAME)
    if is_cached := isinstance(cached, str):
        if _is_as_published(cached):
            return str(cached)
        progress.warn(f"The weights in {cached} are damaged, so they are fetched again.")
    try:
        path = str(huggingface_hub.hf_hub_download(repository, FILE_NAME, force_download=is_cached))
    except Exception as error:  # the hub's client passes on its HTTP library's errors
        raise NotFetched(
            f"The weights of {repository} could not be fetched from huggingface.co "
            f"({type(error).__name__}). To work offline, copy the Hugging Face cache (HF_HOME) "
            f"from a machine that has them, or {advice}."
        ) from error
    if not _is_as_published(path):
        raise WganError(f"{path} is damaged though just fetched. Check the disk, and run again.")
    return path


def _is_as_published(path: str) -> bool:
    """Its cache names each download by the hub's SHA-256, except where it cannot make links."""
    published = {blob.name for blob in Path(path).parents[2].glob("blobs/" + "[0-9a-f]" * 64)}
    return not published or hashlib.sha256(Path(path).read_bytes()).hexdigest() in published
