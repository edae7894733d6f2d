"""Decodes, measures and shrinks the images of one item, and gathers what that finds."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from components.ingest import background, decode, index, label_files, values
from components.ingest.index import Row
from components.ingest.sources import base, containers
from components.ingest.sources.base import Item
from components.ingest.sources.columns import Table

_MEASURED_SIDE = 32


@dataclass(frozen=True)
class Reading:
    """The options for decoding a collection, which are the same for every item."""

    side: int  # keep enough pixels to make an image of this size
    exclude: tuple[str, ...] = ()
    nested: bool = False  # files that are containers are opened
    ranges: values.Ranges = field(default_factory=lambda: values.USUAL)
    ground: str = background.USUAL
    group: str = "auto"


class Outcome(NamedTuple):
    """The result for one image or skipped file: its row, and any pixels or labels."""

    row: Row
    pixels: np.ndarray | None = None
    extent: values.Extent | None = None
    note: str = ""
    labels: Table | None = None  # what a file of labels says of other files


def prepare(item: Item, reading: Reading) -> Iterator[Outcome]:
    """Yields an outcome for each image in the item, or for each thing in it that is skipped."""
    is_wanted = not base.is_excluded(item.name, reading.exclude)
    for inner in containers.opened(item) if reading.nested and is_wanted else [item]:
        yield from _outcomes(inner, reading)


def _outcomes(item: Item, reading: Reading) -> Iterator[Outcome]:
    expected = item.declared_image or base.has_image_suffix(item.name)
    if base.is_excluded(item.name, reading.exclude):
        yield Outcome(Row.skipped(item._replace(kind="excluded"), base.EXCLUDED, False))
    elif item.content is None:
        yield Outcome(Row.skipped(item, item.problem, expected and item.kind != "link"))
    elif isinstance(item.content, np.ndarray):
        yield _measured(
            item, decode.from_array(item.content, reading.ranges, reading.ground), reading.side
        )
    elif not expected and (found := label_files.read(item.name, item.content, reading.group)):
        yield Outcome(Row.skipped(item, found.problem, False), note=found.note, labels=found.table)
    else:
        pages = decode.pages(item.content, reading.ranges, reading.ground, item.name, reading.side)
        for number, page in enumerate(pages, 1):
            named = item._replace(name=f"{item.name}#{number}") if number > 1 else item
            if isinstance(page, decode.Unreadable):
                is_lost = number == 1 and (expected or not isinstance(page, decode.NotAnImage))
                yield Outcome(Row.skipped(named, str(page), is_lost))
            else:
                yield _measured(named, page, reading.side)


def _measured(item: Item, page: decode.Page, side: int) -> Outcome:
    image, (width, height) = page.decoded
    # Of pixels, not bytes: retagging a photo must not move it to the other split.
    content = hashlib.sha256(f"{width}x{height}".encode())
    content.update(rgb := image.convert("RGB").tobytes())
    small = image.reduce(max(1, min(image.size) // _MEASURED_SIDE))
    measured = np.atleast_3d(np.asarray(small))
    row = Row(
        item.name,
        item.label,
        content_hash=content.hexdigest()[:32],
        width=width,
        height=height,
        brightness=round(float(measured.mean()) / 255, 4),
        colourfulness=round(float(np.ptp(measured, axis=2).mean()) / 255, 4),
        flatness=_flatness(np.frombuffer(rgb, "V3").reshape(image.height, image.width)),
        lost_on=page.lost_on,
        subject=item.subject,
    )
    pixels = np.atleast_3d(np.asarray(_shrink(image, side)))
    return Outcome(row, pixels, page.extent, item.note or page.note)


def _flatness(pixels: np.ndarray) -> float:
    step = max(1, min(pixels.shape) // _MEASURED_SIDE)
    same = pixels[::step, 1::step] == pixels[::step, :-1:step]
    return round(float(same.mean()), 2) if same.size else 0


def _shrink(image: Image.Image, side: int) -> Image.Image:
    """Leaves twice the pixels that the final resize needs, so two resizes look like one."""
    scale = 2 * side / min(image.size)
    if scale > 0.5:
        return image
    size = (round(image.width * scale), round(image.height * scale))
    return image.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)


@dataclass
class Findings:
    """The rows, value ranges, notes and label tables gathered from one part of a source."""

    rows: list[Row] = field(default_factory=list)
    extents: dict[str, Any] = field(default_factory=dict)  # by kind, [images, least and most]
    notes: dict[str, str] = field(default_factory=dict)  # each with the first item that has it
    labels: dict[str, Table] = field(default_factory=dict)  # by the file that gives them
    packs: list[Any] = field(default_factory=list)  # that it wrote to the cache

    def add(self, outcome: Outcome, chunk: str, position: int) -> None:
        row, pixels, extent, note, labels = outcome
        self.rows.append(row if pixels is None else row._replace(chunk=chunk, position=position))
        if extent:
            self.extents.setdefault(extent.kind, []).append(extent[1:])
        if note:
            self.notes.setdefault(note, row.name)
        if labels is not None:
            self.labels[row.name] = Table(*labels)  # the cache gives a list

    @classmethod
    def from_json(cls, report: dict[str, Any]) -> "Findings":
        return cls(
            list(map(index.compact, report["rows"])),
            {kind: np.array(pairs) for kind, pairs in report["extents"].items()},
            report["notes"],
            {name: Table(*table) for name, table in report["labels"].items()},
            [(name, np.array(keys)) for name, keys in report["packs"]],
        )
