"""Times ingest and transform as the data grows, and on photographs beside a plain Pillow loop."""

import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.common import WORK, fashion, print_header, print_row
from components.settings import BeamSettings, DataSettings

PHOTOS = 40


def small_images(count: int) -> Path:
    folder = WORK / "ingest" / str(count)
    if not folder.exists():
        folder.mkdir(parents=True)
        images = fashion("train")[0][..., 0]
        for index, image in enumerate(np.concatenate([images, 255 - images])[:count]):
            Image.fromarray(image).save(folder / f"{index}.png")
    return folder


def photos() -> Path:
    """12 megapixels and about 3 MB each, like a phone's: smooth shapes under sensor noise."""
    folder, random = WORK / "ingest" / "photos", np.random.default_rng(0)
    if not folder.exists():
        folder.mkdir(parents=True)
        grain = random.normal(0, 5, (3000, 4000, 1)).astype(np.int16)
        for index in range(PHOTOS):
            shapes = Image.fromarray(random.integers(30, 220, (60, 80, 3), np.uint8)).resize(
                (4000, 3000)
            )
            Image.fromarray((np.asarray(shapes) + grain).astype(np.uint8)).save(
                folder / f"{index}.jpg", quality=90
            )
    return folder


def ours(folder: Path) -> tuple[float, float]:
    """Seconds, without imports, and peak memory in GB."""
    from pipeline.local.preparation import prepare

    with tempfile.TemporaryDirectory() as scratch:
        started = time.monotonic()
        prepare(DataSettings(path=str(folder)), BeamSettings(), scratch)
        seconds = time.monotonic() - started
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def plain_pillow(folder: Path) -> tuple[float, float]:
    started = time.monotonic()
    for path in folder.iterdir():
        Image.open(path).convert("RGB").resize((64, 64), Image.Resampling.LANCZOS)
    return time.monotonic() - started, resource.getrusage(
        resource.RUSAGE_SELF
    ).ru_maxrss * 1024 / 1e9


def main() -> None:
    cases = {
        "12,000 small PNGs": (ours, small_images(12_000)),
        "120,000 small PNGs": (ours, small_images(120_000)),
        f"{PHOTOS} photos": (ours, photos()),
        f"{PHOTOS} photos, plain Pillow": (plain_pillow, photos()),
    }
    print_header(["input", "seconds", "peak GB"])
    for name, (read, folder) in cases.items():
        with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
            print_row([name, *(f"{figure:.2f}" for figure in fresh_process.apply(read, (folder,)))])


if __name__ == "__main__":
    main()
