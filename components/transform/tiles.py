"""Finds the tiles of images at their own resolution, on Beam. `shards` then cuts them out."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from components import beam_jobs
from components.ingest import index
from components.ingest.index import Row
from components.io import deletion, image_records, storage
from components.settings import BeamSettings
from components.transform import split
from components.transform.near_duplicates import likeness
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest

_BLANK = 2  # levels; a tile's deviation in its busiest channel


class _Job(NamedTuple):
    chunk: str
    rows: list[Row]
    sides: tuple[int, int]  # a tile's height and width
    keeps_blank: bool
    folder: str  # for its index


def corners(height: int, width: int, sides: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Yields the top and left of each tile, in a centred grid that leaves out the spare edges."""
    tops, lefts = (
        range(whole % side // 2, whole - side + 1, side)
        for whole, side in zip((height, width), sides, strict=True)
    )
    return ((top, left) for top in tops for left in lefts)


def cut(
    rows: Sequence[Row],
    decoded: str,
    scratch: str,
    beam: BeamSettings,
    sides: tuple[int, int],
    keeps_blank: bool,
) -> list[Row]:
    """Returns the rows with each used image replaced by its tiles, which point into its pixels."""
    chunks: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not row.problem:
            chunks[storage.join(decoded, row.chunk)].append(row)
    jobs = [
        _Job(*chunk, sides, keeps_blank, storage.join(scratch, "parts", f"{number:05d}"))
        for number, chunk in enumerate(chunks.items())
    ]
    with deletion.scratch(scratch):
        beam_jobs.run_each(beam, "Cut", _cut, jobs)
        try:
            tiles = [row for job in jobs for row in index.load(job.folder)]
        except FileNotFoundError:
            raise WganError(
                "Beam reported success but lost some tiles. Check the runner in beam.args, and "
                "that its workers share the work folder."
            ) from None
    if all(row.problem for row in tiles):
        raise InputError(
            f"data.fit is tiles, but no tile of {sides[1]}×{sides[0]} px can be used: "
            f"{index.commonest_problems(tiles)}. Change data.size or data.fit."
        )
    return [*(row for row in rows if row.problem), *tiles]


def _cut(job: _Job) -> None:
    images = [record.pixels for record in image_records.read(job.chunk)]
    tiles = [tile for row in job.rows for tile in _tiles(row, images[row.position], job)]
    index.save(job.folder, tiles)


def _tiles(row: Row, image: np.ndarray, job: _Job) -> Iterator[Row]:
    height, width = job.sides
    if image.shape[0] < height or image.shape[1] < width:
        yield row._replace(problem=f"smaller than a tile of {width}×{height} px")
        return
    places = list(corners(image.shape[0], image.shape[1], job.sides))
    pieces = [image[top : top + height, left : left + width] for top, left in places]
    hashes = likeness.hashes(likeness.thumbnails(pieces).grey)
    for (top, left), pixels, perceptual in zip(places, pieces, hashes, strict=True):
        rgb = np.broadcast_to(pixels, (height, width, 3))
        tile = row._replace(
            name=f"{row.name}#{left},{top}",
            content_hash=hashlib.sha256(rgb.tobytes()).hexdigest()[:32],
            perceptual_hash=perceptual.tobytes().hex(),
            picture=row.picture and digest([row.picture, top, left]),
            group=split.group(row),
            top=top,
            left=left,
        )
        is_blank = not job.keeps_blank and pixels.std((0, 1)).max() < _BLANK
        yield tile._replace(problem="a blank tile", kind="blank") if is_blank else tile
