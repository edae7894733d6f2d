"""An image in a few numbers that need no network, and the samples that are odd by them."""

import numpy as np

THUMBNAIL_SIDE = 16
_PALETTE_LEVELS = 4  # per channel
_TAIL = 0.01  # the share of real images that is let off as odd
_FAR = 1.25  # times the distance at which that tail begins
_FLAT = np.log(1.5)  # below the tail's contrast
_GRAINY = np.log(1.5)  # above the tail's detail


def _area_matrix(source: int, target: int) -> np.ndarray:
    """[target, source]: each output pixel is the mean of the stretch that it covers."""
    edges = np.arange(target + 1) * source / target
    left = np.arange(source)
    overlap = np.minimum(edges[1:, None], left + 1) - np.maximum(edges[:-1, None], left)
    return (overlap.clip(0) * target / source).astype(np.float32)


def shrink(images: np.ndarray, side: int) -> np.ndarray:
    """Averages [n, H, W, C] down to float32 [n, at most side, at most side, C]."""
    rows, columns = (_area_matrix(size, min(size, side)) for size in images.shape[1:3])
    return np.einsum("yh,nhwc,xw->nyxc", rows, images.astype(np.float32), columns, optimize=True)


def _roughness(images: np.ndarray) -> np.ndarray:
    """[n]: the root mean square of the second differences, in levels."""
    x = images.astype(np.float32)
    squares = [np.square(np.diff(x, 2, axis)).sum((1, 2, 3)) for axis in (1, 2)]
    return np.sqrt(sum(squares) / x[0].size)


def _palettes(thumbnails: np.ndarray) -> np.ndarray:
    """[n, 4 ** C]: each image's share of pixels near each point of a coarse colour grid."""
    position = thumbnails.reshape(len(thumbnails), -1, thumbnails.shape[3], 1) / 255
    grid = np.arange(_PALETTE_LEVELS)
    nearness = np.maximum(1 - np.abs(position * (_PALETTE_LEVELS - 1) - grid), 0)
    weights = np.ones((*nearness.shape[:2], 1))
    for channel in range(thumbnails.shape[3]):
        outer = weights[..., None] * nearness[:, :, channel, None, :]
        weights = outer.reshape(*outer.shape[:2], -1)
    return weights.mean(1).astype(np.float32)


def describe(images: np.ndarray) -> dict[str, np.ndarray]:
    """Returns the thumbnails, palettes, contrast and detail of uint8 images [n, H, W, C]."""
    thumbnails = shrink(images, THUMBNAIL_SIDE)
    contrast = np.sqrt(thumbnails.var((1, 2)).mean(1))
    return {
        "thumbnails": np.rint(thumbnails).astype(np.uint8),
        "palettes": _palettes(thumbnails),
        # In logarithms, so that "half as much" is one distance for every image.
        "contrast": np.log(contrast + 1),
        "detail": np.log((_roughness(images) + 1) / (contrast + 1)),
    }


def far(distances: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    """Returns which images are much further from the training images than real ones are.

    The distances are to the tenth nearest, which one near-duplicate cannot shorten.
    """
    return distances > _FAR * np.quantile(of_real, 1 - _TAIL)


def flat(contrast: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    """Returns which images have much less contrast than nearly all real ones."""
    return contrast < np.quantile(of_real, _TAIL) - _FLAT


def grainy(detail: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    """Returns which images have much more fine detail than nearly all real ones."""
    return detail > np.quantile(of_real, 1 - _TAIL) + _GRAINY


def blurred(detail: np.ndarray, of_real: np.ndarray) -> np.ndarray:
    """Returns which images have less fine detail than nearly all real ones."""
    return detail < np.quantile(of_real, _TAIL)
