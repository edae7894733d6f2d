"""Critics that measure distance in a frozen ResNet-18's features (as in Kumari et al. 2022).

Each estimates a Wasserstein distance between real and generated features, with its own penalty, so
no second derivative passes through the ResNet. Checkpoints depend on the constants here.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import tensorflow as tf
import tf_keras as keras

from trainer.data import TrainingData
from trainer.networks.layers import Conv, Dense, centred, folded, inputs_of, projected
from trainer.networks.pretrained import hub, resnet
from trainer.networks.pretrained.layers import Weights
from trainer.networks.spec import NetworkSpec, side_of

_MEASURED_PIXELS = 2**18  # of real images, for each channel's mean and deviation
_NORM = 25  # of each standardised map, so that one penalty weight suits them all
_SMALLEST_MAP = 4
_HALVED_FROM = 96  # px; the backbone then takes in whole shapes, for a quarter of the work
_PIXELS_WEIGH_FULLY_TO = 64  # px


@dataclass(frozen=True)
class Backbone:
    weights: Weights
    offsets: list[np.ndarray]  # [channels], for each stage
    scales: list[np.ndarray]


@functools.cache
def weights() -> Weights:
    return safetensors.numpy.load_file(hub.fetch(hub.RESNET, "set train.features=none"))


def _shrinkage(shape: Sequence[int]) -> int:
    return 2 if side_of(shape) >= _HALVED_FROM else 1


def _stages(images: tf.Tensor, weights: Weights, dtype: tf.DType) -> list[tf.Tensor]:
    if (factor := _shrinkage(images.shape[1:])) > 1:
        images = tf.nn.avg_pool2d(images, factor, factor, "SAME")
    return resnet.stages(images, weights, dtype)


def measured_on(data: TrainingData) -> Backbone:
    count = max(16, _MEASURED_PIXELS // math.prod(data.train.shape[:2]))
    images = data.some(data.train, min(count, 256))[0].astype(np.float32) / 255
    maps = [one.numpy() for one in _stages(tf.constant(images), weights(), tf.float32)]
    deviations = [one.std((0, 1, 2)) for one in maps]
    scales = [
        # A channel that this data hardly excites is not blown up.
        _NORM / math.sqrt(one[0].size) / (deviation + 0.05 * deviation.mean() + 1e-6)
        for one, deviation in zip(maps, deviations, strict=True)
    ]
    return Backbone(weights(), [one.mean((0, 1, 2)) for one in maps], scales)


class FeatureCritics(keras.layers.Layer):
    """The real images' statistics are weights that are not trained, so a checkpoint keeps them."""

    def __init__(self, spec: NetworkSpec, backbone: Backbone) -> None:
        super().__init__()
        dtype = tf.as_dtype(keras.mixed_precision.Policy(spec.dtype).compute_dtype)
        self._stages = functools.partial(_stages, weights=backbone.weights, dtype=dtype)
        # Distance in pixels grows with an image's side, and would drown these critics' own.
        self.pixel_scale = min(1, _PIXELS_WEIGH_FULLY_TO / side_of(spec.image_shape))
        self._offsets, self._scales = (
            [
                tf.Variable(values, False, name=f"features{stage}_{name}", dtype=tf.float32)
                for stage, values in enumerate(some, 1)
            ]
            for name, some in (("offset", backbone.offsets), ("scale", backbone.scales))
        )
        self.heads = [
            _head(spec, stage, len(offsets)) for stage, offsets in enumerate(backbone.offsets, 1)
        ]

    def views(self, images: tf.Tensor) -> list[tf.Tensor]:
        """`images` run from −1 to 1."""
        parts = zip(self._stages(images / 2 + 0.5), self._offsets, self._scales, strict=True)
        return [(tf.cast(one, tf.float32) - offset) * scale for one, offset, scale in parts]


def _head(spec: NetworkSpec, stage: int, channels: int) -> keras.Model:
    stride = 2 ** (stage + 1) * _shrinkage(spec.image_shape)
    sides = (math.ceil(side / stride) for side in spec.image_shape[:2])
    inputs, name, width = inputs_of(spec, (*sides, channels)), f"features{stage}_", 4 * spec.width
    x = folded(Conv(spec, width, 1, name=f"{name}mix")(inputs[0]))
    texture = tf.cast(tf.reduce_mean(x, [1, 2]), tf.float32)
    while max(x.shape[1:3]) > _SMALLEST_MAP:
        x = folded(Conv(spec, width, 2, stride=2, name=f"{name}down{max(x.shape[1:3])}")(x))
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(folded(Dense(spec, 2 * width, name=f"{name}hidden")(x)), tf.float32)
    score = Dense(spec, 1, gain=1, dtype="float32", name=f"{name}texture")(texture)
    return keras.Model(inputs, score + projected(spec, x, inputs, name))
