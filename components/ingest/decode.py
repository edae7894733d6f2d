"""Turns an image file's bytes into the pixels that a viewer would show."""

import contextlib
import functools
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np
import pi_heif
import tifffile
from PIL import Image, ImageCms, ImageOps

from components.ingest import background, problems, values

pi_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = problems.MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # checked below

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
# JPEGs are decoded at 1/2 to 1/8 scale while both sides stay this long. It is above every size
# that we train or score at, and fixed, so that an image's hash depends on no setting but tiles.
_DRAFT_SIDE = 320
_ORIENTATION_TAG = 0x0112
_DESCRIPTION_TAG = 270
_SIDEWAYS = (5, 6, 7, 8)
_SUBFILE_TAG, _THUMBNAIL_OR_MASK = 254, 0b101
_MAY_MOVE = ("GIF", "PNG", "WEBP", "AVIF", "HEIF")
_BLENDED = "The channels of a TIFF with more than three are blended into one colour image"
_ANIMATED = "Of an animation, only the first frame is used"
# As ImageJ gives them to channels that name none.
_COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
_MOST_CHANNELS = len(_COLOURS)

Colour = tuple[float, ...]  # red, green and blue, from 0 to 1


class Channels(NamedTuple):
    """The pages and channel colours that make up each image of a microscope's TIFF."""

    images: list[range]  # the pages of each
    colours: Sequence[Colour]  # of each channel

    def merge(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """Blends the channels into one RGB image by adding their light, as a viewer does."""
        light = np.stack(planes, -1) @ np.array(self.colours, np.float32)
        return np.rint(light).clip(0, 255).astype(np.uint8)


def _microscope_channels(content: bytes) -> Channels | None:
    with tifffile.TiffFile(io.BytesIO(content)) as tiff:
        sizes, colours = _header(tiff)
        pages = len(tiff.pages)
    if (count := sizes.get("C", 1)) < 2:
        return None
    stride = math.prod(list(sizes.values())[: list(sizes).index("C")])
    if pages % (count * stride):  # the other channels are in other files
        return None
    firsts = (page for page in range(pages) if page // stride % count == 0)
    has_colours = len(colours) == count and len(set(colours)) > 1  # white is filled in for none
    return Channels(
        [range(first, first + count * stride, stride) for first in firsts],
        colours if has_colours else _COLOURS[:count],
    )


def _header(tiff: tifffile.TiffFile) -> tuple[dict[str, int], list[Colour]]:
    """The size of each axis that the pages run along, the fastest first, and any colours."""
    if imagej := tiff.imagej_metadata:
        tables = np.reshape(imagej.get("LUTs", []), (-1, 3, 256))
        return {"C": imagej.get("channels", 1)}, [tuple(one[:, -1] / 255) for one in tables]
    # Not `tiff.series`, which opens any other file that an OME header names.
    if ome := tiff.ome_metadata:
        for pixels in ElementTree.fromstring(ome).iterfind(".//{*}Pixels"):
            axes = pixels.attrib["DimensionOrder"].removeprefix("XY")
            packed = [int(one.get("Color", -1)) for one in pixels.iterfind("{*}Channel")]  # RGBA
            colours = [tuple((one >> bits & 255) / 255 for bits in (24, 16, 8)) for one in packed]
            return {axis: int(pixels.attrib[f"Size{axis}"]) for axis in axes}, colours
    if tiff.is_shaped:
        stated = tiff.shaped_metadata[0] if tiff.shaped_metadata else {}
        named = zip(stated.get("axes", ""), stated.get("shape", ()), strict=False)
        return {axis: size for axis, size in reversed(list(named)) if axis not in "YX"}, []
    return {}, []


class Unreadable(Exception):
    """A file or page that cannot be decoded.

    The message is the reason, short enough to count by.
    """


class NotAnImage(Unreadable):
    """A file or page that is no usable image, as opposed to a damaged one."""


class Decoded(NamedTuple):
    """A decoded image with its original size."""

    image: Image.Image  # upright sRGB, mode L or RGB
    full_size: tuple[int, int]  # width and height before any reduced decoding


class Page(NamedTuple):
    """One decoded image of a file, with what was noticed while decoding it."""

    decoded: Decoded
    extent: values.Extent | None = None  # of an array or a deep image
    note: str = ""
    lost_on: str | None = None  # see `background.lost_on`


def pages(
    content: bytes, ranges: values.Ranges, on: str = background.USUAL, name: str = "", side: int = 0
) -> Iterator[Page | Unreadable]:
    """Yields each page of a TIFF, or the first frame of anything else, up to the first damage.

    Transparency is laid `on` that background. A JPEG is never reduced to less than `side` px.
    """
    kind = "image"
    if problems.is_raw(name):  # most are TIFFs, of which Pillow would read the thumbnail
        yield NotAnImage(problems.RAW)
        return
    try:
        image = Image.open(io.BytesIO(content), formats=_FORMATS)
        kind, size, pixels = image.format or kind, image.size, 0
        if found := _channels(image, content):
            yield from _composites(image, found, content, ranges)
            return
        first = _page(image, content, ranges, on, side)
        yield first._replace(note=_ANIMATED * _is_animated(image))
        while kind == "TIFF" and _turn_page(image):
            pixels += image.width * image.height
            if pixels > problems.MAX_PIXELS_IN_PAGES:
                raise Unreadable(problems.TOO_MANY_PAGES)
            if image.size != size or image.getexif().get(_SUBFILE_TAG, 0) & _THUMBNAIL_OR_MASK:
                yield NotAnImage("a thumbnail, a mask, or a page of another size than the first")
            else:
                yield _page(image, content, ranges, on)
    except Image.UnidentifiedImageError:
        yield NotAnImage(problems.not_an_image(content, name) if content else "empty file")
    except Image.DecompressionBombError:
        yield Unreadable(problems.TOO_MANY_PIXELS)
    except Unreadable as error:
        yield error
    except MemoryError:  # not the file's fault, so it must not be listed as damaged
        raise
    except Exception as error:  # each decoder has its own kinds of error
        damage = "truncated" if "truncated" in str(error).lower() else "damaged"
        yield Unreadable(f"{damage} {kind}")


def from_array(pixels: np.ndarray, ranges: values.Ranges, on: str) -> Page:
    """Converts an array [H, W, 1 to 4] to 8 bits, with any alpha laid `on` that background."""
    pixels = pixels * np.uint8(255) if pixels.dtype == bool else pixels
    extent = values.extent(pixels)
    pixels = values.to_bytes(pixels, ranges[extent.kind])
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    shown, lost_on = _as_shown(image, on)
    return Page(Decoded(shown, image.size), extent, lost_on=lost_on)


def _channels(image: Any, content: bytes) -> Channels | None:
    has_header = image.format == "TIFF" and _DESCRIPTION_TAG in image.tag_v2
    if not (has_header and image.is_animated and len(image.getbands()) == 1):
        return None
    return _microscope_channels(content)


def _composites(
    tiff: Any, found: Channels, content: bytes, ranges: values.Ranges
) -> Iterator[Page]:
    count = len(found.images[0])
    if count > _MOST_CHANNELS:
        raise Unreadable(f"a TIFF of {count} channels; save at most {_MOST_CHANNELS} of them")
    for number, group in enumerate(found.images, 1):
        if number * count * tiff.width * tiff.height > problems.MAX_PIXELS_IN_PAGES:
            raise Unreadable(problems.TOO_MANY_PAGES)
        planes = []
        for page in group:
            tiff.seek(page)
            planes.append(_page(tiff, content, ranges, background.USUAL))
        merged = found.merge([np.asarray(one.decoded.image.convert("L")) for one in planes])
        extent = None
        if extents := [one.extent for one in planes if one.extent]:
            kinds, least, most = zip(*extents, strict=True)
            extent = values.Extent(kinds[0], min(least), max(most))
        decoded = Decoded(Image.fromarray(merged), planes[0].decoded.full_size)
        yield Page(decoded, extent, _BLENDED * (count > 3))


def _is_animated(image: Image.Image) -> bool:
    with contextlib.suppress(Exception):  # viewers show a first frame whatever follows it
        return image.format in _MAY_MOVE and getattr(image, "is_animated", False)
    return False


def _turn_page(image: Image.Image) -> bool:
    try:
        image.seek(image.tell() + 1)
    except EOFError:
        return False
    return True


def _page(image: Any, content: bytes, ranges: values.Ranges, on: str, side: int = 0) -> Page:
    width, height = image.size
    if width * height > problems.MAX_PIXELS:
        raise Image.DecompressionBombError
    low_bytes = _low_bytes(image, content)
    image.draft(None, (max(side, _DRAFT_SIDE),) * 2)
    stored_size = image.size
    image.load()
    if image.size != stored_size or _turn_upright(image):  # TIFF turns itself as it loads
        width, height = height, width
    extent = None
    if low_bytes or image.mode.startswith(("I", "F")):
        image, extent = _to_eight_bits(image, low_bytes, ranges)
    shown, lost_on = _as_shown(image, on)
    return Page(Decoded(shown, (width, height)), extent, lost_on=lost_on)


def _low_bytes(image: Any, content: bytes) -> Image.Image | None:
    """Of 16-bit colour, Pillow keeps each value's high byte. In the other order, it is the low."""
    arguments = image.tile[0].args if image.format in ("PNG", "TIFF") and image.tile else ""
    layout = arguments if isinstance(arguments, str) else arguments[0]
    if not re.fullmatch(r"RGB[AX]?;16[BLN]", layout):
        return None
    other = layout[:-1] + ("L" if layout.endswith("B") else "B")
    swapped = other if isinstance(arguments, str) else (other, *arguments[1:])
    low: Any = Image.open(io.BytesIO(content), formats=_FORMATS)
    low.seek(image.tell())
    low.tile = [tile._replace(args=swapped) for tile in low.tile]
    low.load()
    _turn_upright(low)
    return low


def _turn_upright(image: Image.Image) -> bool:
    """Returns whether that swapped width and height."""
    try:
        orientation = image.getexif().get(_ORIENTATION_TAG)
        ImageOps.exif_transpose(image, in_place=True)
    except Exception:  # viewers show a picture whose metadata is broken
        return False
    return orientation in _SIDEWAYS


def _as_shown(image: Image.Image, on: str) -> tuple[Image.Image, str | None]:
    profile = image.info.get("icc_profile")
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
        return background.lay(image, alpha, on), background.lost_on(image, alpha)
    return image, None


def _to_eight_bits(
    image: Image.Image, low_bytes: Image.Image | None, ranges: values.Ranges
) -> tuple[Image.Image, values.Extent]:
    """Pillow's own conversion clips deep grey images to white."""
    stored = deep = np.asarray(image)
    if low_bytes:
        deep = stored[..., :3].astype(np.uint16) << 8 | np.asarray(low_bytes)[..., :3]
    extent = values.extent(deep)
    if low_bytes and ranges[extent.kind] == (0, 65_535):
        return image, extent
    pixels = values.to_bytes(deep, ranges[extent.kind])
    if low_bytes:
        pixels = np.dstack([pixels, stored[..., 3:]])
    elif "transparency" in image.info:
        pixels = np.dstack([pixels, (deep != image.info["transparency"]) * np.uint8(255)])
    shallow = Image.fromarray(pixels)
    shallow.info["icc_profile"] = image.info.get("icc_profile")
    return shallow, extent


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
