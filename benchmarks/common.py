"""Data from Debian's `dataset-fashion-mnist` and `ruby-gemojione`, kept results, and tables."""

import gzip
import json
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

WORK = Path("build/benchmarks").absolute()  # finished runs stay here, so a benchmark resumes
FASHION = Path("/usr/share/datasets/fashion-mnist")
EMOJI = "/usr/share/rubygems-integration/all/gems/gemojione-*/assets/png/*.png"
_TOOLS = Path(__file__).parents[1] / ".tools"
PEERS_PYTHON = f"{_TOOLS}/peers/bin/python"
JAX_PYTHON = f"{_TOOLS}/jax/bin/python"
PAGE = Path("docs/speed.md")


def fashion(split: str) -> tuple[np.ndarray, np.ndarray]:
    """Images and class numbers of `train` or `t10k`."""
    images, labels = (
        gzip.decompress((FASHION / f"{split}-{name}-ubyte.gz").read_bytes())
        for name in ("images-idx3", "labels-idx1")
    )
    pixels = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 28, 28, 1)
    return pixels, np.frombuffer(labels, np.uint8, offset=8)


def kept(folder: str, name: str, measure: Callable[..., Any], *arguments: Any) -> Any:
    """None if it is neither measured yet nor asked for on the command line."""
    name = "-".join(map(str, (name, *arguments)))
    path = WORK / folder / f"{name}.json"
    if not path.exists() and name.startswith(tuple(sys.argv[1:]) or ""):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(measure(*arguments)))
        print(name, path.read_text(), file=sys.stderr, flush=True)
    return json.loads(path.read_text()) if path.exists() else None


def rewrite(name: str, paragraphs: Iterable[str], page: Path = PAGE) -> None:
    """Replaces what stands between this benchmark's markers in the page."""
    start, end = f"<!-- written by benchmarks.{name} -->", "<!-- end -->"
    block = "\n\n".join([start, *paragraphs, end])
    page.write_text(re.sub(f"{start}.*?{end}", lambda _: block, page.read_text(), flags=re.DOTALL))
    print(block)


def _row(cells: Iterable[object]) -> str:
    return "| " + " | ".join(map(str, cells)) + " |"


def table(names: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    return "\n".join(map(_row, [names, ["---"] * len(names), *rows]))


def print_row(cells: Iterable[object]) -> None:
    print(_row(cells), flush=True)


def print_header(names: Sequence[str]) -> None:
    print(table(names, []), flush=True)
