"""A microscope's TIFF whose header says that its pages are channels."""

import io
import math
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import tifffile

# As ImageJ gives them to channels that name none.
_COLOURS = ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0))
MOST = len(_COLOURS)

Colour = tuple[float, ...]  # red, green and blue, from 0 to 1


class Channels(NamedTuple):
    images: list[range]  # the pages of each
    colours: Sequence[Colour]  # of each channel

    def merge(self, planes: Sequence[np.ndarray]) -> np.ndarray:
        """Their light adds up, as in a viewer's composite."""
        light = np.stack(planes, -1) @ np.array(self.colours, np.float32)
        return np.rint(light).clip(0, 255).astype(np.uint8)


def of(content: bytes) -> Channels | None:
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
