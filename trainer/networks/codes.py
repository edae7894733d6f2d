"""Each real image's code: a few numbers from which the generator learns to draw that image.

A code is the first principal components of the image's thumbnail and of its frozen features. The
encoder is part of a checkpoint, and only the prior is exported. Neither holds any image's code.
"""

import math
from collections.abc import Sequence

import numpy as np
import tensorflow as tf
import tf_keras as keras

from trainer.common import progress
from trainer.networks import prior
from trainer.networks.design import Pairing
from trainer.networks.spec import NetworkSpec

_THUMBNAIL, _LAYOUT = 8, 4  # px at most, of the pixels and of the last feature map
_PART_WEIGHTS = (0.6, 1.0, 1.0)  # of the thumbnail, the features' means, and their layout
_NOISE_WEIGHT = 0.5  # of the rest of the latent vector, beside the code
_CHOOSERS = 8  # of its numbers, which also choose the prior's component
_NOISE, _TINT = 1, 8  # levels between a pixel's channels: of compression, and of a faint cast
_GREY_SHARE = 0.9  # of each class's images
_FITTED_IMAGES = 6_000  # at most, unless there are very many classes
_ASIDE = 8  # one image in so many measures what the codes explain, and does not shape them


def fitted_images(classes: int) -> int:
    """Returns the most images that the encoder and the prior are fitted to."""
    return max(_FITTED_IMAGES, 2 * prior.FEWEST_IMAGES * classes)


def shrunk(maps: tf.Tensor, most: int) -> tf.Tensor:
    """Returns maps [n, H, W, C] averaged down to at most that many rows and columns."""
    _, height, width, channels = maps.shape

    def means(size: int) -> np.ndarray:  # [new size, size]
        new = min(size, most)
        return np.eye(new, dtype=np.float32).repeat(size, 1).reshape(new, size, new).sum(2) / size

    if max(height, width) <= most:
        return maps
    # Matrix products, because the resize op's gradient is slow on a TPU.
    rows = tf.matmul(means(height), tf.reshape(maps, [-1, height, width * channels]))
    return tf.matmul(means(width), tf.reshape(rows, [-1, rows.shape[1], width, channels]))


def descriptors(images: tf.Tensor, features: tf.Tensor) -> list[tf.Tensor]:
    """Returns the three parts [n, numbers] from which codes are made.

    Images run from −1 to 1, and `features` is their last standardised map.
    """
    parts = shrunk(images, _THUMBNAIL), tf.reduce_mean(features, [1, 2]), shrunk(features, _LAYOUT)
    return [tf.reshape(part, [-1, math.prod(part.shape[1:])]) for part in parts]


def reconstruction_loss(
    pairing: Pairing, images: Sequence[tf.Tensor], features: Sequence[Sequence[tf.Tensor]]
) -> tf.Tensor:
    """Returns how far each generated image is from its real one, [n].

    `images` is the real and the generated batch, and `features` is each one's three maps. The first
    map is left out: it holds texture, which no code can tell.
    """

    def distances(real: tf.Tensor, fake: tf.Tensor) -> tf.Tensor:
        return tf.sqrt(tf.reduce_sum(tf.square(real - fake), [1, 2, 3]) + 1e-8)

    stages = [distances(*maps) for maps in zip(*features, strict=True)][1:]
    thumbnails = _THUMBNAIL * distances(*(shrunk(one, _THUMBNAIL) for one in images))
    return pairing.feature_weight * tf.reduce_mean(stages, 0) + pairing.pixel_weight * thumbnails


def _code_size(spec: NetworkSpec, pairing: Pairing) -> int:
    return max(1, min(pairing.code_size, spec.latent_size * 3 // 4))


def _fixed(name: str, value: np.ndarray | float) -> tf.Variable:
    return tf.Variable(value, trainable=False, name=name, dtype=tf.float32)


class Prior(keras.layers.Layer):
    """Turns a latent vector into the generator's input: some noise, and then a code.

    It also holds whether the generator's images keep their colour.
    """

    def __init__(self, spec: NetworkSpec, pairing: Pairing, images: int) -> None:
        super().__init__()
        self._classes, self._per = max(1, spec.classes), pairing.images_per_component
        self.code_size = _code_size(spec, pairing)
        # Each class may need one component more than its share. Those left over get no weight.
        shared = min(images, fitted_images(self._classes)) // self._per
        self._choosers = max(1, min(_CHOOSERS, spec.latent_size - self.code_size))
        self._shape = self._classes, self._classes + shared, self._choosers
        start = prior.standard(*self._shape, self.code_size)
        self._mixture = [_fixed(name, part) for name, part in start._asdict().items()]
        self._saturation = _fixed("saturation", 1.0)  # or 0

    def draw(self, latents: tf.Tensor, labels: tf.Tensor | None) -> tf.Tensor:
        """Returns the code [n, K] that each standard normal latent vector stands for."""
        latents = tf.convert_to_tensor(latents)
        choices, normals = latents[:, : self._choosers], latents[:, -self.code_size :]
        # An unconditional model may be given any labels, or none.
        numbers = labels if self._classes > 1 else 0
        return prior.draw(prior.Mixture(*self._mixture), choices, normals, numbers)

    def generator_input(self, latents: tf.Tensor, codes: tf.Tensor) -> tf.Tensor:
        return tf.concat([_NOISE_WEIGHT * latents[:, : -self.code_size], codes], 1)

    def desaturated(self, images: tf.Tensor) -> tf.Tensor:
        """Returns the generator's images, in grey if the data is grey but for a few faint tints.

        Such scans are common, and the generator would otherwise tint every sample. To the
        ResNet's critics, a tint outweighs any fault of shape.
        """
        if images.shape[3] == 1:
            return images
        grey = tf.reduce_mean(images, 3, keepdims=True)
        return self._saturation * images + (1 - self._saturation) * grey

    def fit(self, codes: np.ndarray, labels: np.ndarray, chromas: np.ndarray) -> None:
        """`chromas` is each image's mean gap between a pixel's channels, in levels of 255."""
        fitted = prior.fit(codes, labels, self._shape, self._per)
        for variable, part in zip(self._mixture, fitted, strict=True):
            variable.assign(part)
        strongest = np.sort(chromas)[-prior.FEWEST_IMAGES :][0]  # a few strays do not count
        shares = (np.mean(chromas[labels == one] <= _NOISE) for one in np.unique(labels))
        is_grey = min(shares) >= _GREY_SHARE and strongest <= _TINT
        self._saturation.assign(float(not is_grey))
        if is_grey and chromas.max() > _NOISE:
            progress.tell("Nearly all the images are grey, so the model draws no colour.")


class Encoder(keras.layers.Layer):
    """Projects real images' descriptors onto their first principal components."""

    def __init__(self, spec: NetworkSpec, pairing: Pairing, features: Sequence[int]) -> None:
        """`features` is the shape of one image's last feature map."""
        super().__init__()
        parts = descriptors(tf.zeros([1, *spec.image_shape]), tf.zeros([1, *features]))
        numbers, size = sum(part.shape[1] for part in parts), _code_size(spec, pairing)
        self._jitter = pairing.jitter
        self._centre = _fixed("centre", np.zeros(numbers))
        self._basis = _fixed("basis", np.zeros((numbers, size)))
        self._deviations = _fixed("deviations", np.ones(size))  # of each of a code's numbers
        self.explained = _fixed("explained", 0.0)  # of the variance of the features' layout

    def encode(self, parts: Sequence[tf.Tensor]) -> tf.Tensor:
        """Returns the codes [n, K] of those descriptors."""
        return (tf.concat(parts, 1) - self._centre) @ self._basis

    def jittered(self, codes: tf.Tensor, latents: tf.Tensor) -> tf.Tensor:
        """Returns codes near the given ones, moved by the end of each latent vector."""
        return codes + self._jitter * self._deviations * latents[:, -codes.shape[1] :]

    def fit(self, parts: Sequence[np.ndarray]) -> None:
        """Chooses the code space for these descriptors, and measures how much it explains."""
        from sklearn.utils.extmath import randomized_svd  # slow to import, and seldom needed

        scales = np.concatenate(
            [
                np.full(part.shape[1], weight / math.sqrt(part.var(0).sum() + 1e-6), np.float32)
                for part, weight in zip(parts, _PART_WEIGHTS, strict=True)
            ]
        )
        rows = np.concatenate(parts, 1)
        centre = rows.mean(0)
        rows -= centre
        rows *= scales
        is_aside = np.arange(len(rows)) % _ASIDE == _ASIDE - 1
        size = self._basis.shape[1]
        _, lengths, axes = randomized_svd(rows[~is_aside], size, n_iter=3, random_state=0)

        # Halfway to white: the first components would drown the others, and the last are noise.
        deviations = lengths / math.sqrt(np.sum(~is_aside))
        deviations = np.pad(deviations, (0, size - len(axes))) + 1e-3
        spread = np.sqrt(deviations / deviations.mean())
        self._centre.assign(centre)
        self._deviations.assign(spread)
        axes = np.pad(axes, [(0, size - len(axes)), (0, 0)])
        self._basis.assign(scales[:, None] * axes.T * spread / deviations)

        aside, layout = rows[is_aside], np.s_[:, -parts[-1].shape[1] :]
        missed = np.square((aside - aside @ axes.T @ axes)[layout]).sum()
        self.explained.assign(1 - (missed + 1e-6) / (np.square(aside[layout]).sum() + 1e-6))
