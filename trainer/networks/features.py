"""Critics that measure distance in a frozen ResNet-18's features (as in Kumari et al. 2022).

Each estimates a Wasserstein distance between real and generated features, with its own penalty, so
no second derivative passes through the ResNet. Checkpoints depend on the constants here.
"""

import functools
import math
import pkgutil
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import tensorflow as tf
import tf_keras as keras

from trainer.data import TrainingData
from trainer.networks.design import BackboneDesign
from trainer.networks.pretrained import hub, resnet
from trainer.networks.pretrained.layers import Weights
from trainer.networks.spec import NetworkSpec, side_of

_MEASURED_PIXELS = 2**18  # of real images, for each channel's mean and deviation
_NORM = 25  # of each standardised map, so that one penalty weight suits them all
_HALVED_FROM = 96  # px; the backbone then takes in whole shapes, for a quarter of the work
_PIXELS_WEIGH_FULLY_TO = 64  # px


@dataclass(frozen=True)
class Backbone:
    """Holds the frozen ResNet's weights, and the statistics that standardise its features."""

    design: BackboneDesign
    weights: Weights
    offsets: list[np.ndarray]  # [channels], for each stage
    scales: list[np.ndarray]


@functools.cache
def weights(repository: str) -> Weights:
    """Returns a pretrained ResNet's weights, which are fetched if they are not cached."""
    return safetensors.numpy.load_file(hub.fetch(repository, "set train.features=none"))


def _zoom(shape: Sequence[int], design: BackboneDesign) -> float:
    """The size at which the backbone sees an image, over its own."""
    side = side_of(shape)
    return 0.5 if side >= _HALVED_FROM else 2 if side < design.doubled_below else 1


def _doubled(images: tf.Tensor) -> tf.Tensor:
    """Bilinear, by matrix products: the resize op's gradient is slow on a TPU."""
    _, height, width, channels = images.shape

    def blend(size: int) -> np.ndarray:  # [size, 2 * size]
        centres, places = np.arange(2 * size) / 2 - 0.25, np.arange(size)
        return np.array([np.interp(centres, places, unit) for unit in np.eye(size)], np.float32)

    rows = tf.matmul(blend(height).T, tf.reshape(images, [-1, height, width * channels]))
    rows = tf.matmul(rows, np.kron(blend(width), np.eye(channels, dtype=np.float32)))
    return tf.reshape(rows, [-1, 2 * height, 2 * width, channels])


def _stages(
    images: tf.Tensor, design: BackboneDesign, weights: Weights, dtype: tf.DType
) -> list[tf.Tensor]:
    if (zoom := _zoom(images.shape[1:], design)) != 1:
        images = _doubled(images) if zoom > 1 else tf.nn.avg_pool2d(images, 2, 2, "SAME")
    return resnet.stages(images, weights, dtype, design.blocks, design.packed_stem)


def measured_on(data: TrainingData, design: BackboneDesign) -> Backbone:
    """Returns the backbone with each channel's offset and scale measured on training images."""
    count = max(16, _MEASURED_PIXELS // math.prod(data.train.shape[:2]))
    images = data.some(data.train, min(count, 256))[0].astype(np.float32) / 255
    frozen = weights(design.repository)
    maps = [one.numpy() for one in _stages(tf.constant(images), design, frozen, tf.float32)]
    deviations = [one.std((0, 1, 2)) for one in maps]
    scales = [
        # A channel that this data hardly excites is not blown up.
        _NORM / math.sqrt(one[0].size) / (deviation + 0.05 * deviation.mean() + 1e-6)
        for one, deviation in zip(maps, deviations, strict=True)
    ]
    return Backbone(design, frozen, [one.mean((0, 1, 2)) for one in maps], scales)


class FeatureCritics(keras.layers.Layer):
    """Holds one critic for each stage of the frozen ResNet, and computes their inputs.

    The real images' statistics are weights that are not trained, so a checkpoint keeps them.
    """

    def __init__(self, spec: NetworkSpec, backbone: Backbone) -> None:
        super().__init__()
        dtype = tf.as_dtype(keras.mixed_precision.Policy(spec.dtype).compute_dtype)
        design, side = backbone.design, side_of(spec.image_shape)
        self._stages = functools.partial(
            _stages, design=design, weights=backbone.weights, dtype=dtype
        )
        # Distance in pixels grows with an image's side, and would drown these critics' own.
        self.pixel_scale = design.pixel_weight * min(1, _PIXELS_WEIGH_FULLY_TO / side)
        self._offsets, self._scales = (
            [
                tf.Variable(values, False, name=f"features{stage}_{name}", dtype=tf.float32)
                for stage, values in enumerate(some, 1)
            ]
            for name, some in (("offset", backbone.offsets), ("scale", backbone.scales))
        )
        build = pkgutil.resolve_name(design.critic)
        self.heads = [
            build(spec, map_shape(spec, backbone, stage), stage)
            for stage in range(1, len(backbone.offsets) + 1)
        ]

    def views(self, images: tf.Tensor) -> list[tf.Tensor]:
        """Returns each stage's standardised feature map, for images from −1 to 1."""
        parts = zip(self._stages(images / 2 + 0.5), self._offsets, self._scales, strict=True)
        return [(tf.cast(one, tf.float32) - offset) * scale for one, offset, scale in parts]


def map_shape(spec: NetworkSpec, backbone: Backbone, stage: int) -> tuple[int, ...]:
    """Returns the height, width and channels of that stage's map, counting from 1."""
    stride = 2 ** (stage + 1) / _zoom(spec.image_shape, backbone.design)
    sides = (math.ceil(side / stride) for side in spec.image_shape[:2])
    return (*sides, len(backbone.offsets[stage - 1]))
