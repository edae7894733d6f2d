"""Times ingest, without imports. Each case runs by name: photos, rerun, bucket or scale."""

import argparse
import multiprocessing
import os
import resource
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import slow_bucket
from benchmarks.common import WORK, print_header, print_row
from components.io import storage
from components.settings import BeamSettings, DataSettings

StepMetrics = tuple[float, float, float]  # seconds, CPU seconds, and the process's peak in GB
Rows = Iterator[tuple[str, StepMetrics]]


def made(name: str, count: int, write: Callable[[Path, np.random.Generator], None]) -> Path:
    folder, random = WORK / "ingest" / f"{name}-{count}", np.random.default_rng(0)
    if not folder.exists():
        for index in range(count):
            path = Path(f"{folder}.partial", str(index % 10), str(index))
            path.parent.mkdir(parents=True, exist_ok=True)
            write(path, random)
        os.rename(f"{folder}.partial", folder)
    return folder


def small_images(count: int) -> Path:
    def write(path: Path, random: np.random.Generator) -> None:
        Image.fromarray(random.integers(0, 256, (28, 28), np.uint8)).save(f"{path}.png")

    return made("small", count, write)


def photographs(count: int, width: int, height: int) -> Path:
    """Smooth shapes under sensor noise: about 3 MB at 12 megapixels, like a phone's."""
    grain = np.random.default_rng(0).normal(0, 5, (height, width, 1)).astype(np.int16)

    def write(path: Path, random: np.random.Generator) -> None:
        shapes = random.integers(30, 220, (height // 50, width // 50, 3), np.uint8)
        smooth = np.asarray(Image.fromarray(shapes).resize((width, height)))
        Image.fromarray((smooth + grain).astype(np.uint8)).save(f"{path}.jpg", quality=90)

    return made(f"photos-{width}", count, write)


def _timed(work: Callable[..., Any], *arguments: Any) -> StepMetrics:
    if work in (ingest, ingest_and_transform):
        from components import beam_jobs
        from components.transform import transform  # noqa: F401

        beam_jobs.run_each(BeamSettings(), "LoadBeam", time.sleep, [0])
    wall, cpu = time.monotonic(), time.process_time()
    work(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return time.monotonic() - wall, time.process_time() - cpu, peak


def timed(work: Callable[..., Any], *arguments: Any) -> StepMetrics:
    with multiprocessing.get_context("spawn").Pool(1) as fresh_process:
        return fresh_process.apply(_timed, (work, *arguments))


def ingest(path: Path | str, work: str) -> None:
    from components.ingest.ingest import ingest

    folder, cache = tempfile.mkdtemp(dir=work), f"{work}/cache"
    ingest(DataSettings(path=str(path)), 64, BeamSettings(), folder, cache_folder=cache)


def ingest_and_transform(path: Path, work: str) -> None:
    from components.transform.transform import prepare

    prepare(
        DataSettings(path=str(path)), BeamSettings(), tempfile.mkdtemp(dir=work), f"{work}/cache"
    )


def plain_pillow(folder: Path) -> None:
    for path in folder.glob("*/*"):
        Image.open(path).convert("RGB").resize((64, 64), Image.Resampling.LANCZOS)


def photos(work: str, _: list[str]) -> Rows:
    folder = photographs(40, 4000, 3000)
    yield "40 JPEGs of 12 megapixels", timed(ingest_and_transform, folder, work)
    yield "the same, in a plain Pillow loop", timed(plain_pillow, folder)


def rerun(work: str, arguments: list[str]) -> Rows:
    """Takes a folder of photographs, in place of drawn ones."""
    source = Path(arguments[0]) if arguments else photographs(3670, 500, 375)
    folder = Path(shutil.copytree(source, f"{work}/photos"))
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    late = {path: path.read_bytes() for path in files[::11]}
    for path in late:
        path.unlink()
    yield f"the first run, {len(files) - len(late):,} photographs", timed(ingest, folder, work)
    for path, content in late.items():
        path.write_bytes(content)
    yield f"the next, with {len(late):,} more", timed(ingest, folder, work)


def bucket(work: str, _: list[str]) -> Rows:
    count, sample = 2000, 50
    shutil.copytree(small_images(count), f"{work}/bucket/all")
    with slow_bucket.serving(Path(work, "bucket"), delay=0.05) as server:
        os.environ.update(server.environment)
        yield f"{count:,} images at 50 ms a request", timed(ingest, "s3://photos/all", work)
        paths = [file.path for file in storage.files_under("s3://photos/all")][:sample]
        seconds, cpu, peak = _timed(lambda: [storage.open_binary(path).read() for path in paths])
        figures = seconds * count / sample, cpu * count / sample, peak
        yield f"only reading them in turn with Beam's client, from {sample}", figures


def scale(work: str, arguments: list[str]) -> Rows:
    """Takes the numbers of images."""
    for count in map(int, arguments or ["100000", "1000000"]):
        yield f"{count:,} small PNGs", timed(ingest_and_transform, small_images(count), work)


def main() -> None:
    cases = {case.__name__: case for case in (photos, rerun, bucket, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=cases)
    parser.add_argument("arguments", nargs="*")
    given = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    print_header(["input", "seconds", "CPU seconds", "peak GB"])
    with tempfile.TemporaryDirectory(dir=WORK) as work:
        for name, figures in cases[given.case](work, given.arguments):
            print_row([name, *(f"{figure:.2f}" for figure in figures)])


if __name__ == "__main__":
    main()
