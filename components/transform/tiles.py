"""Cuts images into tiles at their own resolution, on Beam."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from components import beam_jobs
from components.ingest import index
from components.ingest.index import Row
from components.io import image_records, storage
from components.io.image_records import ImageRecord
from components.settings import BeamSettings
from components.transform import split
from components.transform.near_copies import likeness
from trainer.common.errors import InputError, WganError
from trainer.common.hashes import digest

_BLANK = 2  # levels; a tile's deviation in its busiest channel
_TILES_IN_CHUNK = 256


class _Job(NamedTuple):
    chunk: str
    rows: list[Row]
    sides: tuple[int, int]  # a tile's height and width
    keeps_blank: bool
    folder: str
    name: str


def corners(height: int, width: int, sides: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """Of a grid in the image's middle. What is left over at the edges is not used."""
    tops, lefts = (
        range(whole % side // 2, whole - side + 1, side)
        for whole, side in zip((height, width), sides, strict=True)
    )
    return ((top, left) for top in tops for left in lefts)


def cut(
    rows: Sequence[Row],
    decoded: str,
    folder: str,
    beam: BeamSettings,
    sides: tuple[int, int],
    keeps_blank: bool,
) -> list[Row]:
    """Skipped rows stay, and each other is replaced by its tiles', whose chunks are in `folder`."""
    chunks: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if not row.problem:
            chunks[storage.join(decoded, row.chunk)].append(row)
    jobs = [
        _Job(*chunk, sides, keeps_blank, folder, f"{number:05d}")
        for number, chunk in enumerate(chunks.items())
    ]
    beam_jobs.run_each(beam, "Cut", _cut, jobs)
    try:
        tiles = [row for job in jobs for row in index.load(storage.join(folder, "parts", job.name))]
    except FileNotFoundError:
        raise WganError(
            "Beam reported success but lost some tiles. Check the runner in beam.args, and that "
            "its workers share the work folder."
        ) from None
    if all(row.problem for row in tiles):
        raise InputError(
            f"data.fit is tiles, but no tile of {sides[1]}×{sides[0]} px can be used: "
            f"{index.commonest_problems(tiles)}. Change data.size or data.fit."
        )
    return [*(row for row in rows if row.problem), *tiles]


def _cut(job: _Job) -> None:
    images = [record.pixels for record in image_records.read(job.chunk)]
    found = [tile for row in job.rows for tile in _tiles(row, images[row.position], job)]
    rows, used = [row for row, _ in found if row.problem], [t for t in found if not t[0].problem]
    for start in range(0, len(used), _TILES_IN_CHUNK):
        some, pixels = zip(*used[start : start + _TILES_IN_CHUNK], strict=True)
        chunk = f"images/{job.name}-{start // _TILES_IN_CHUNK:05d}.tfrecord"
        image_records.write(storage.join(job.folder, chunk), map(ImageRecord, pixels))
        hashes = likeness.hashes(likeness.thumbnails(list(pixels)).grey)
        rows += (
            row._replace(chunk=chunk, position=at, perceptual_hash=hashes[at].tobytes().hex())
            for at, row in enumerate(some)
        )
    index.save(storage.join(job.folder, "parts", job.name), rows)


def _tiles(row: Row, image: np.ndarray, job: _Job) -> Iterator[tuple[Row, np.ndarray]]:
    height, width = job.sides
    if image.shape[0] < height or image.shape[1] < width:
        yield row._replace(problem=f"smaller than a tile of {width}×{height} px"), image
    for top, left in corners(image.shape[0], image.shape[1], job.sides):
        pixels = image[top : top + height, left : left + width]
        rgb = np.broadcast_to(pixels, (height, width, 3))
        tile = row._replace(
            name=f"{row.name}#{left},{top}",
            content_hash=hashlib.sha256(rgb.tobytes()).hexdigest()[:32],
            group=row.group and digest([row.group, top, left]),
            cut_from=split.picture(row),
        )
        if not job.keeps_blank and pixels.std((0, 1)).max() < _BLANK:
            tile = tile._replace(problem="a blank tile", kind="blank")
        yield tile, pixels
