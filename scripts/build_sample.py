"""Rebuilds the bundled sample from Debian's `dataset-fashion-mnist` package.

apt-get install dataset-fashion-mnist
.venv/bin/python scripts/build_sample.py
"""

import gzip
import io
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image

DEBIAN_FOLDER = Path("/usr/share/datasets/fashion-mnist")
ARCHIVE = Path(__file__).parents[1] / "pipeline" / "sample" / "fashion-mnist.zip"
COUNT = 12_000
CLASSES = (
    "t-shirt", "trouser", "pullover", "dress", "coat",
    "sandal", "shirt", "sneaker", "bag", "ankle-boot",
)  # fmt: skip


def read_idx(name: str, header_bytes: int) -> np.ndarray:
    content = gzip.decompress((DEBIAN_FOLDER / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_bytes)


def main() -> None:
    images = read_idx("train-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    labels = read_idx("train-labels-idx1-ubyte.gz", 8)
    with zipfile.ZipFile(ARCHIVE, "w") as archive:
        for index in range(COUNT):
            png = io.BytesIO()
            Image.fromarray(images[index]).save(png, "PNG", optimize=True)
            # ZipInfo's date is fixed, so a rebuild gives the same bytes.
            member = zipfile.ZipInfo(f"{CLASSES[labels[index]]}/{index:05d}.png")
            archive.writestr(member, png.getvalue())


if __name__ == "__main__":
    main()
