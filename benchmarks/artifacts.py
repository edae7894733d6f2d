"""Faults that all samples share, each at several strengths, weakest first."""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image

Spoil = Callable[[np.ndarray, float], np.ndarray]  # float [n, H, W, C] and a strength


def _chance() -> np.random.Generator:
    return np.random.default_rng(0)


def _places(images: np.ndarray) -> np.ndarray:
    """Rows and columns, each [H, W, 1]."""
    return np.indices(images.shape[1:3])[..., None]


def _each(images: np.ndarray, change: Callable[[Image.Image], Image.Image]) -> np.ndarray:
    originals = (Image.fromarray(one.astype(np.uint8).squeeze()) for one in images)
    changed = [np.asarray(change(one).convert(one.mode)) for one in originals]
    return np.reshape(changed, images.shape)


def _checkerboard(images: np.ndarray, levels: float) -> np.ndarray:
    return images + levels * (-1) ** _places(images).sum(0)


def _stripes(images: np.ndarray, levels: float) -> np.ndarray:
    return images + levels * (-1) ** (_places(images)[0] // 2)


def _drifting_waves(images: np.ndarray, levels: float) -> np.ndarray:
    rows, columns = _places(images)
    return images + levels * np.sin(
        rows + columns / 2 + _chance().uniform(0, 7, (len(images), 1, 1, 1))
    )


def _blot(images: np.ndarray, opacity: float) -> np.ndarray:
    side = images.shape[1]
    inside = np.hypot(*(_places(images) - side / 3)) < side / 12
    return images + opacity * inside * (255 - images)


def _border(images: np.ndarray, opacity: float) -> np.ndarray:
    """Of the tone that is furthest from the images' own corners."""
    rows, columns = _places(images)
    inward = np.minimum(np.minimum(rows, rows[::-1]), np.minimum(columns, columns[:, ::-1]))
    tone = 255 * (images[:, 0, 0].mean() < 64)
    return images + opacity * (inward < max(1, images.shape[1] // 32)) * (tone - images)


def _jpeg(images: np.ndarray, quality: float) -> np.ndarray:
    def saved(image: Image.Image) -> Image.Image:
        image.save(buffer := io.BytesIO(), "JPEG", quality=int(quality))
        return Image.open(buffer)

    return _each(images, saved)


def _pixelated(images: np.ndarray, side: float) -> np.ndarray:
    return _each(
        images, lambda one: one.reduce(int(side)).resize(one.size, Image.Resampling.NEAREST)
    )


def _bands(images: np.ndarray, levels: float) -> np.ndarray:
    count, height = images.shape[:2]
    return images + _chance().normal(0, levels, (count, height, 1, 1))[:, np.arange(height) // 3]


def _palette(images: np.ndarray, colours: float) -> np.ndarray:
    return _each(images, lambda one: one.quantize(int(colours), dither=Image.Dither.NONE))


def _posterised(images: np.ndarray, tones: float) -> np.ndarray:
    return np.rint(images / 255 * (tones - 1)) * 255 / (tones - 1)


def _noise(images: np.ndarray, levels: float) -> np.ndarray:
    return images + _chance().normal(0, levels, images.shape)


def _specks(images: np.ndarray, share: float) -> np.ndarray:
    lots = _chance().random((*images.shape[:3], 1))
    return np.where(lots < share, 255 * (lots < share / 2), images)


ARTIFACTS: dict[str, tuple[Spoil, tuple[float, ...]]] = {
    "checkerboard, ± levels": (_checkerboard, (1, 2, 3, 6, 12)),
    "stripes, ± levels": (_stripes, (2, 4, 8, 16)),
    "waves of any phase, ± levels": (_drifting_waves, (4, 8, 16, 32)),
    "white blot, opacity": (_blot, (0.1, 0.25, 0.5, 1)),
    "border, opacity": (_border, (0.1, 0.25, 0.5, 1)),
    "JPEG, quality": (_jpeg, (60, 30, 15, 5)),
    "pixelated, px": (_pixelated, (2, 4)),
    "bands, levels": (_bands, (3, 6, 12, 24)),
    "own palette, colours": (_palette, (64, 32, 16, 8)),
    "posterised, tones": (_posterised, (32, 16, 8, 4)),
    "highlights burnt, gain": (lambda images, gain: images * gain, (1.15, 1.3, 1.6, 2)),
    "highlights cut, at level": (np.minimum, (240, 220, 200, 160)),
    "noise, levels": (_noise, (3, 6, 12, 24)),
    "specks, share": (_specks, (0.002, 0.01, 0.05)),
}


def with_artifact(images: np.ndarray, name: str, strength: float) -> np.ndarray:
    changed = ARTIFACTS[name][0](images.astype(np.float32), strength)
    return np.rint(changed).clip(0, 255).astype(np.uint8)
