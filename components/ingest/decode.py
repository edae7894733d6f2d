"""Turns an image file's bytes into the pixels that a viewer would show."""

import functools
import io
import warnings
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps

from components.ingest import limits

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = limits.MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # checked below

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
# JPEGs are decoded at 1/2 to 1/8 scale while both sides stay this long. It is above every size
# that we train or score at, and fixed, so that an image's hash does not depend on the settings.
_DRAFT_SIDE = 320
_ORIENTATION_TAG = 0x0112
_SIDEWAYS = (5, 6, 7, 8)


class Unreadable(Exception):
    """The message is the reason, short enough to count by."""


class NotAnImage(Unreadable):
    pass


class Decoded(NamedTuple):
    image: Image.Image  # upright sRGB, mode L or RGB
    full_size: tuple[int, int]  # width and height before any reduced decoding


def decode(content: bytes) -> Decoded:
    if not content:
        raise NotAnImage("empty file")
    kind = "image"
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        kind, (width, height) = image.format or kind, image.size
        if width * height > limits.MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (_DRAFT_SIDE, _DRAFT_SIDE))
        stored_size = image.size
        image.load()  # the first frame, if it is animated
        if image.size != stored_size or _turn_upright(image):  # TIFF turns itself as it loads
            width, height = height, width
        return Decoded(_as_shown(image), (width, height))
    except Image.UnidentifiedImageError:
        raise NotAnImage("not an image in a supported format") from None
    except Image.DecompressionBombError:
        raise Unreadable(limits.TOO_MANY_PIXELS) from None
    except MemoryError:  # not the file's fault, so it must not be listed as damaged
        raise
    except Exception as error:  # each decoder has its own kinds of error
        damage = "truncated" if "truncated" in str(error).lower() else "damaged"
        raise Unreadable(f"{damage} {kind}") from error


def from_array(pixels: np.ndarray) -> Decoded:
    """From uint8 [H, W, 1 to 4]."""
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    return Decoded(_as_shown(image), image.size)


def _turn_upright(image: Image.Image) -> bool:
    """Returns whether that swapped width and height."""
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
        ImageOps.exif_transpose(image, in_place=True)
    except Exception:  # viewers show a picture whose metadata is broken
        return False
    return orientation in _SIDEWAYS


def _as_shown(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith(("I", "F")):
        image = _to_eight_bits(image)
    is_grey = image.mode in ("1", "L", "LA", "La")
    alpha = None
    if image.has_transparency_data:
        image = image.convert("LA" if is_grey else "RGBA")
        alpha = image.getchannel("A")
    if image.mode != "CMYK":
        image = image.convert("L" if is_grey else "RGB")
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if image.mode == "CMYK":
        image = image.convert("RGB")
    if alpha:
        image = Image.composite(image, Image.new(image.mode, image.size, "white"), alpha)
    return image


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey images to white."""
    values = np.nan_to_num(np.asarray(image))
    if image.mode == "F":
        white = 1 if values.max() <= 1 else 255 if values.max() <= 255 else 65_535
    else:
        white = 65_535 if values.max() <= 65_535 else 2**31 - 1
    grey = np.clip(np.rint(values * np.float32(255 / white)), 0, 255).astype(np.uint8)
    if "transparency" in image.info:
        grey[values == image.info["transparency"]] = 255
    return Image.fromarray(grey)


@functools.lru_cache(maxsize=32)
def _to_srgb(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        flags = ImageCms.Flags.NOCACHE  # lets threads share the transform
        if mode == "L":  # lcms's shortcut for grey is up to ten levels off in the shadows
            flags |= ImageCms.Flags.NOOPTIMIZE
        return ImageCms.buildTransform(
            source, ImageCms.createProfile("sRGB"), mode, "RGB", flags=flags
        )
    except (OSError, ImageCms.PyCMSError):  # viewers ignore a broken or mismatched profile
        return None
