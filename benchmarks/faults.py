"""Ways to spoil a set of good samples, each with the check that should name it."""

import numpy as np
import scipy.ndimage
from PIL import Image


def _bytes(values: np.ndarray) -> np.ndarray:
    return np.rint(values).clip(0, 255).astype(np.uint8)


def edited(images: np.ndarray) -> dict[str, np.ndarray]:
    """Copies that a comparison of pixels overlooks."""
    random = np.random.default_rng(0)
    count, height, width, _ = images.shape

    def shifted(image: np.ndarray) -> np.ndarray:  # by up to an eighth of the side
        by = random.integers(1, [height // 8 + 1, width // 8 + 1]) * random.choice([-1, 1], 2)
        return scipy.ndimage.shift(image, [*by, 0], order=0, mode="nearest")

    def cropped(image: np.ndarray) -> np.ndarray:
        kept = random.uniform(0.78, 0.92)
        corner = random.uniform(0, 1 - kept, 2)
        box = tuple(np.concatenate([corner, corner + kept]) * ([width, height] * 2))
        resized = Image.fromarray(image.squeeze()).resize(
            (width, height), Image.Resampling.BICUBIC, box
        )
        return np.asarray(resized).reshape(image.shape)

    gains = random.uniform(0.7, 1.1, (count, 1, 1, images.shape[3]))
    tones = (np.roll(images, 1, 3) / 255 * gains) ** random.uniform(0.6, 1.6, (count, 1, 1, 1))
    return {
        "shifted": np.stack([shifted(image) for image in images]),
        "cropped": np.stack([cropped(image) for image in images]),
        "recoloured": _bytes(255 * tones),
    }


def spoiled(good: np.ndarray, training: np.ndarray) -> dict[str, tuple[str, np.ndarray]]:
    random = np.random.default_rng(0)
    count, side, _, channels = good.shape
    copies = training[random.integers(len(training), size=count)]
    tenth = count // 10

    def noisy(images: np.ndarray, deviation: float) -> np.ndarray:
        return _bytes(images + random.normal(0, deviation, images.shape))

    def with_a_tenth(others: np.ndarray) -> np.ndarray:
        return random.permutation(np.concatenate([others[:tenth], good[tenth:]]))

    blurred = scipy.ndimage.gaussian_filter(good.astype(np.float32), (0, side / 32, side / 32, 0))
    return {
        "constant": ("coverage", good[[0] * count]),
        "collapsed to five modes": ("coverage", noisy(good[np.arange(count) % 5], 2)),
        "copies its training data": ("memorization", copies),
        "copies, mirrored": ("memorization", copies[:, :, ::-1]),
        "copies, with noise": ("memorization", noisy(copies, 15)),
        "a tenth copied": ("memorization", with_a_tenth(copies)),
        **{
            f"a tenth copied and {how}": ("memorization", with_a_tenth(some))
            for how, some in edited(copies[:tenth]).items()
        },
        "a tenth black": ("realism", with_a_tenth(np.zeros_like(good))),
        "a tenth static": ("realism", with_a_tenth(random.integers(0, 256, good.shape, np.uint8))),
        "blurred": ("realism", _bytes(blurred)),
        "colours swapped": ("realism", good[..., ::-1] if channels == 3 else 255 - good),
    }


def mislabelled(labels: np.ndarray, random: np.random.Generator) -> dict[str, np.ndarray]:
    names, numbers = np.unique(labels, return_inverse=True)
    first, second = random.choice(len(names), 2, replace=False)
    swap = np.arange(len(names))
    swap[[first, second]] = second, first
    return {
        "two classes swapped": names[swap[numbers]],
        "labels off by one": names[(numbers + 1) % len(names)],
        "labels shuffled": random.permutation(labels),
    }
