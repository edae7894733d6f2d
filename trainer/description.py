"""The file that tells an exported model's clients what it takes and gives."""

import json
from collections.abc import Sequence

from trainer.labels import Labels

FORMAT = 1
FILE_NAME = "assets.extra/model.json"


def encode(image_shape: Sequence[int], latent_size: int, labels: Labels) -> bytes:
    fields = {"image_shape": image_shape, "latent_size": latent_size, "labels": list(labels.names)}
    reserved = {"reserved": sorted(labels.reserved)} if labels.reserved else {}
    return json.dumps({"format": FORMAT, **fields, **reserved}).encode()
