"""Differentiable augmentation (Zhao et al. 2020), applied to real and generated images alike.

Each function is pure: `draws` holds one row of uniform numbers in [0, 1) per image.
"""

from collections.abc import Sequence

import tensorflow as tf

DRAWS_PER_IMAGE = 7


def _color(images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    brightness, saturation, contrast = (draws[:, i, None, None, None] for i in range(3))
    images += brightness - 0.5
    grey = tf.reduce_mean(images, 3, keepdims=True)
    images = grey + (images - grey) * 2 * saturation
    mean = tf.reduce_mean(images, [1, 2, 3], keepdims=True)
    return mean + (images - mean) * (contrast + 0.5)


def _shift_matrices(size: int, draws: tf.Tensor) -> tf.Tensor:
    """[n, size, size], moving by up to a sixteenth of the size and repeating the edge."""
    reach = max(1, size // 16)  # half the paper's, which scrambles faces under a small critic
    shifts = tf.cast(draws * (2 * reach + 1), tf.int32) - reach
    return tf.one_hot(tf.clip_by_value(tf.range(size) + shifts[:, None], 0, size - 1), size)


def _translation(images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    # Matrix products, because a gather's gradient is a scatter, which is slow on a TPU.
    count, height, width, channels = images.shape
    rows = tf.reshape(images, [count, height, width * channels])
    images = tf.reshape(_shift_matrices(height, draws[:, 3]) @ rows, images.shape)
    return tf.einsum("nxw,nhwc->nhxc", _shift_matrices(width, draws[:, 4]), images)


def _cutout(images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    def inside(size: int, centres: tf.Tensor) -> tf.Tensor:  # [n, size], half the size long
        return tf.abs((tf.range(size, dtype=tf.float32) + 0.5) / size - centres[:, None]) < 0.25

    rows, columns = inside(images.shape[1], draws[:, 5]), inside(images.shape[2], draws[:, 6])
    return images * tf.cast(~(rows[:, :, None, None] & columns[:, None, :, None]), images.dtype)


def mirrored(images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """Mirrors each image whose number in `draws` [n] is below a half.

    Unlike the other augmentations, it changes the data, so only real images get it.
    """
    return tf.where(draws[:, None, None, None] < 0.5, tf.reverse(images, [2]), images)


_BY_NAME = {"color": _color, "translation": _translation, "cutout": _cutout}


def augment(
    images: tf.Tensor, draws: tf.Tensor, names: Sequence[str], share: float = 1.0
) -> tf.Tensor:
    """Applies the named augmentations to that share of the images.

    Were all shifted, the critic could not tell objects that sit a pixel off from aligned ones
    (Karras et al. 2020).
    """
    changed = images
    for name, transform in _BY_NAME.items():
        if name in names:
            changed = transform(changed, draws)
    if share == 1 or not names:
        return changed
    coins = draws[:, 0, None, None, None] * 256 % 1  # low bits, which hardly move the brightness
    return tf.where(coins < share, changed, images)
