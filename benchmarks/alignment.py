"""Whether `augment: auto` shows: how far samples of a part that never moves are off its place.

python -m benchmarks.alignment
"""

import numpy as np
import scipy.ndimage

from benchmarks.common import WORK, print_header, print_row
from components.generator import Generator
from trainer import loop
from trainer.common import progress
from trainer.data import TrainingData
from trainer.settings import TrainSettings

IMAGES, SIDE, STEPS = 500, 32, 500


def rings() -> np.ndarray:
    """Centred, each of its own size and tone."""
    random = np.random.default_rng(0)
    radius = np.hypot(*np.indices([SIDE, SIDE]) - (SIDE - 1) / 2)
    outer, inner, tone = random.uniform([8, 2, 120], [12, 5, 255], [IMAGES, 3]).T[..., None, None]
    return (tone * (outer - radius).clip(0, 1) * (radius - inner).clip(0, 1)).astype(np.uint8)


def main() -> None:
    progress.LOGGER.disabled = True
    data = TrainingData.from_arrays(rings()[..., None])
    print_header(["train.augment", "px off centre, on average", "at most"])
    for name, augment in (("auto", "auto"), ("none", ())):
        settings = TrainSettings.model_validate({"steps": STEPS, "augment": augment})
        model = loop.train(data, settings, WORK / "alignment" / name).model
        centres = [*map(scipy.ndimage.center_of_mass, Generator(model).images(range(200))[..., 0])]
        off = np.linalg.norm(np.array(centres) - (SIDE - 1) / 2, axis=1)
        print_row([name, f"{off.mean():.2f}", f"{off.max():.2f}"])


if __name__ == "__main__":
    main()
