"""The grade and excess distance of each set of samples, and a picture of them after real images.

python -m benchmarks.grades DATA PICTURE.png MODEL_OR_NPY ...
"""

import dataclasses
import sys

import numpy as np
from PIL import Image

from benchmarks.common import print_header, print_row
from benchmarks.photos.ruler import Ruler
from benchmarks.zoo_keeper import keeper_of
from components.evaluator import grade
from components.evaluator.case import FIRST_ROUND, Case
from components.evaluator.reference import Collection
from components.generator import Generator
from trainer.common import progress

SHOWN = 12


def main(data: str, picture: str, *paths: str) -> None:
    progress.LOGGER.disabled = True
    keeper, strips = keeper_of(data), []
    rows = keeper.reference.training.shuffled
    rest = Collection(keeper.dataset, rows[:-FIRST_ROUND])
    real = dataclasses.replace(keeper.reference, training=rest)
    sets = {"fresh real images": keeper.pixels(rows[-FIRST_ROUND:])}
    for path in paths:
        is_set = path.endswith(".npy")
        sets[path] = np.load(path) if is_set else Generator(path).images(range(FIRST_ROUND))
    ruler = Ruler(keeper, min(map(len, sets.values())))  # a distance depends on the count
    print_header(["samples", "count", "AUC", "grade", f"excess distance, of {ruler.count}"])
    for name, images in sets.items():
        found = grade.grade_model(
            Case(keeper.collection(images), real, keeper.gate, keeper.workers)
        )
        auc = f"{found.auc:.2f} ± {found.error:.2f}"
        print_row([name, len(images), auc, found.grade, f"{ruler.excess(images):,.0f}"])
        strips.append(
            np.pad(np.hstack([*images[:SHOWN]]), ((0, 2), (0, 0), (0, 0)), constant_values=255)
        )
    Image.fromarray(np.vstack(strips)[:-2].repeat(2, 0).repeat(2, 1).squeeze()).save(picture)


if __name__ == "__main__":
    main(*sys.argv[1:])
