"""How well near-duplicates are grouped (`accuracy DATA...`), and how quickly (`time COUNT...`)."""

import argparse
import io
import tempfile
import time
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.common import WORK, print_header, print_row
from components.ingest.index import Row
from components.ingest.ingest import ingest
from components.io import image_records
from components.io.image_records import ImageRecord
from components.settings import BeamSettings, DataSettings
from components.transform import split
from components.transform.near_duplicates.grouping import grouped

_EDITED = 200  # images, for each edit


def jpeg(image: Image.Image, quality: int) -> Image.Image:
    image.save(file := io.BytesIO(), "JPEG", quality=quality)
    return Image.open(file)


def cropped(image: Image.Image, *shares: float) -> Image.Image:
    left, top, right, bottom = (s * side for s, side in zip(shares, image.size * 2, strict=True))
    return image.resize(image.size, box=(left, top, right, bottom))


EDITS: dict[str, Callable[[Image.Image], Image.Image]] = {
    "JPEG 75": lambda image: jpeg(image, 75),
    "JPEG 40": lambda image: jpeg(image, 40),
    "mirrored": ImageOps.mirror,
    "turned": lambda image: image.rotate(90, expand=True),
    "20% brighter": lambda image: ImageEnhance.Brightness(image).enhance(1.2),
    "half the size": lambda image: image.reduce(2),
    "moved by 2%": lambda image: cropped(image, 0.02, 0, 1, 1),
    "cropped by 6%": lambda image: cropped(image, 0.03, 0.03, 0.97, 0.97),
}


def pictures(images: Sequence[np.ndarray], work: str) -> tuple[np.ndarray, float]:
    """Each image's picture, and the seconds that grouping took."""
    rows = [
        Row("", chunk=str(n // 256), position=n % 256, content_hash=f"{n:032x}")
        for n in range(len(images))
    ]
    for start in range(0, len(images), 256):
        records = (ImageRecord(np.atleast_3d(one)) for one in images[start : start + 256])
        image_records.write(f"{work}/{start // 256}", records)
    began = time.process_time()
    rows = grouped({work: rows}, BeamSettings(), f"{work}/scratch")
    return np.array(list(map(split.picture, rows))), time.process_time() - began


def accuracy(paths: list[str], work: str) -> None:
    print_header(["data", "images", "merged as they are", *EDITS])
    for path in paths:
        rows = split.mark_duplicates(ingest(DataSettings(path=path), 64, BeamSettings(), work))
        rows = sorted((row for row in rows if not row.problem), key=lambda row: row.content_hash)
        chunks = {c: list(image_records.read(f"{work}/{c}")) for c in {row.chunk for row in rows}}
        images = [chunks[row.chunk][row.position].pixels.squeeze() for row in rows]
        edits = [edit for edit in EDITS.values() for _ in range(_EDITED)]
        copies = [
            np.asarray(e(Image.fromarray(one))) for e, one in zip(edits, images, strict=False)
        ]
        merged = len(images) - len(set(pictures(images, work)[0]))
        found = pictures(images + copies, work)[0]
        shares = (found[: len(copies)] == found[len(images) :]).reshape(-1, _EDITED).mean(1)
        print_row([path, f"{len(images):,}", str(merged), *(f"{one:.1%}" for one in shares)])


def timing(counts: list[str], work: str) -> None:
    """Smooth drawn images of 32 px, a quarter of them JPEG copies of others."""
    print_header(["images", "CPU seconds", "copies", "found", "merged wrongly"])
    pictures([np.eye(8, dtype=np.uint8)], work)  # loads Beam
    for count in map(int, counts):
        coarse = np.random.default_rng(0).integers(0, 256, (count * 3 // 4, 5, 5, 3), np.uint8)
        images = [np.asarray(Image.fromarray(one).resize((32, 32))) for one in coarse]
        copies = [np.asarray(jpeg(Image.fromarray(one), 75)) for one in images[: count // 4]]
        found, seconds = pictures(images + copies, work)
        right = np.sum(found[: len(copies)] == found[len(images) :])
        wrong = len(images) - len(set(found[: len(images)]))
        print_row(
            [f"{count:,}", f"{seconds:.1f}", *(f"{n:,}" for n in (len(copies), right, wrong))]
        )


def main() -> None:
    cases = {"accuracy": accuracy, "time": timing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("arguments", nargs="+")
    given = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=WORK) as work:
        cases[given.case](given.arguments, work)


if __name__ == "__main__":
    main()
