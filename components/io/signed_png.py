"""PNG files that prove that we wrote them, and that nobody has retouched them since."""

import contextlib
import hashlib
import io
import os

import numpy as np
from PIL import Image, PngImagePlugin

from components.io import storage

FORMAT = 1
_KEYWORD, _MODEL = "wgan-pipeline", "wgan-model"


def encode(pixels: np.ndarray, model: str = "") -> bytes:
    """Encodes uint8 [H, W, C] as a signed PNG. A sample also names the identity of its `model`."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    buffer, text = io.BytesIO(), PngImagePlugin.PngInfo()
    text.add_text(_KEYWORD, _signature(image))
    if model:
        text.add_text(_MODEL, model)
    image.save(buffer, "PNG", pnginfo=text)
    return buffer.getvalue()


def is_ours(path: str) -> bool:
    """Returns whether the file is a PNG that we wrote and nobody has retouched. A link never is."""
    if os.path.islink(path):
        return False
    try:
        with Image.open(io.BytesIO(storage.read(path)), formats=["PNG"]) as image:
            return _KEYWORD in image.info and image.info[_KEYWORD] == _signature(image)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def model_of(path: str) -> str:
    """Returns the identity of the model that a sample's PNG names, or ""."""
    with contextlib.suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return str(Image.open(io.BytesIO(storage.read(path)), formats=["PNG"]).info.get(_MODEL, ""))
    return ""


def _signature(image: Image.Image) -> str:
    return f"{FORMAT} {hashlib.sha256(image.tobytes()).hexdigest()[:16]}"
