"""The second generation's generator, for photographs. Checkpoints hold weights by these names."""

import math
from dataclasses import replace

import tensorflow as tf
import tf_keras as keras

from trainer.networks import generation1
from trainer.networks.layers import (
    Dense,
    Models,
    SmoothDoublingConv,
    inputs_of,
    pixel_norm,
    shares,
    style_of,
)
from trainer.networks.spec import NetworkSpec

_FIRST_MAP = 4  # px at least, along the longer side
_STYLE_UNITS = 8  # per unit of width
_CHANNELS = {4: 4, 8: 3, 16: 1.5, 32: 1, 64: 1, 128: 0.5}  # per unit of width, by a map's side
_STYLE_GAIN, _SHADING_GAIN = 0.5, 0.2
# Smoothing inner maps too would leave the generator unable to draw texture.
_NEAREST, _BILINEAR = (1, 1), (1, 3, 3, 1)


def _channels(spec: NetworkSpec, side: int) -> int:
    nearest = min(_CHANNELS, key=lambda known: abs(math.log(known / side)))
    return math.ceil(spec.width * _CHANNELS[nearest])


def _generator(spec: NetworkSpec) -> keras.Model:
    inputs = inputs_of(spec, (spec.latent_size,))
    style = style_of(spec, inputs, _STYLE_UNITS * spec.width)

    height, width, _ = spec.image_shape
    doublings = max(1, int(math.log2(max(height, width) / _FIRST_MAP)))
    sides = [math.ceil(side / 2**doublings) for side in (height, width)]
    shape = (*sides, _channels(spec, max(sides)))
    x = tf.reshape(Dense(spec, math.prod(shape), name="map")(style), [-1, *shape])
    for level in reversed(range(doublings)):
        x = pixel_norm(tf.nn.relu(x)) if level else tf.nn.relu(x)
        scales = 1 + Dense(spec, x.shape[3], _STYLE_GAIN, name=f"style{level}")(style)
        x *= tf.reshape(scales, [-1, 1, 1, x.shape[3]])
        outputs = _channels(spec, 2 * max(x.shape[1:3])) if level else max(8, spec.width // 2)
        x = SmoothDoublingConv(spec, outputs, _NEAREST if level else _BILINEAR, name=f"up{level}")(
            x
        )
    x = tf.cast(_painted(spec, x, style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, :height, :width]))


def _painted(spec: NetworkSpec, amounts: tf.Tensor, style: tf.Tensor) -> tf.Tensor:
    """Mixes each pixel from its image's own palette, and shades it. A palette alone posterises."""
    (_, height, width, colours), channels = amounts.shape, spec.image_shape[2]
    # Pixels go last, since sums along so short a last axis are twice as slow.
    amounts = tf.transpose(tf.reshape(amounts, [-1, height * width, colours]), [0, 2, 1])

    def mixed(name: str, gain: float, parts: tf.Tensor) -> tf.Tensor:
        palette = Dense(spec, colours * channels, gain, name=name)(style)
        return tf.matmul(tf.reshape(palette, [-1, colours, channels]), parts, True)

    shading = mixed("shading", _SHADING_GAIN / math.sqrt(colours), amounts)
    pixels = tf.transpose(mixed("palette", 1, shares(amounts)) + shading, [0, 2, 1])
    return tf.reshape(pixels, [-1, height, width, channels])


def convolutional(spec: NetworkSpec) -> Models:
    """The critic of pixels is the first generation's, half as wide past 32 px."""
    narrow = replace(spec, width=math.ceil(spec.width / 2)) if spec.halvings > 2 else spec
    return _generator(spec), generation1.convolutional_critic(narrow)
