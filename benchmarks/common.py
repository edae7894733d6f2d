"""Data from Debian's `dataset-fashion-mnist` and `ruby-gemojione`, and Markdown tables."""

import gzip
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

WORK = Path("build/benchmarks").absolute()  # finished runs stay here, so a benchmark resumes
FASHION = Path("/usr/share/datasets/fashion-mnist")
EMOJI = "/usr/share/rubygems-integration/all/gems/gemojione-*/assets/png/*.png"


def fashion(split: str) -> tuple[np.ndarray, np.ndarray]:
    """Images and class numbers of `train` or `t10k`."""
    images, labels = (
        gzip.decompress((FASHION / f"{split}-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28, 1)
    return pixels, np.frombuffer(labels, np.uint8, offset=8)


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(names: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(map(_row, [names, ["---"] * len(names), *rows]))


def print_row(cells: Iterable[object]) -> None:
    print(_row(cells), flush=True)


def print_header(names: Sequence[str]) -> None:
    print(table(names, []), flush=True)
