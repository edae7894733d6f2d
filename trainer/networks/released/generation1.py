"""The first generation of the convolutional and residual networks. They share their ends, and
differ in how they double and halve a feature map. Checkpoints hold weights by these layers' names.
"""

import math
from collections.abc import Callable

import tensorflow as tf
import tf_keras as keras

from trainer.networks.layers import (
    Conv,
    Dense,
    Models,
    Weighted,
    centred,
    folded,
    inputs_of,
    pixel_norm,
    projected,
    shares,
    style_of,
)
from trainer.networks.spec import NetworkSpec

Styler = Callable[[tf.Tensor, int], tf.Tensor]  # a feature map, and its level
Grow = Callable[[NetworkSpec, tf.Tensor, Styler], tf.Tensor]
Shrink = Callable[[NetworkSpec, tf.Tensor], tf.Tensor]

_GENERATOR_UNITS, _CRITIC_UNITS = 16, 8  # of the dense layers, per unit of width
_COLOURS = 8  # in each image's palette
_GREY_GAIN = 0.5  # keeps the first images clear of tanh's flat ends
_STYLE_GAIN = 0.5


class DoublingConv(Weighted):
    """Doubles a map's sides with a 4×4 transposed convolution of stride 2."""

    def build(self, shape: tf.TensorShape) -> None:
        self._add_weights([4, 4, self.outputs, shape[-1]], fan_in=4 * shape[-1])

    def _apply(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        shape = [tf.shape(x)[0], 2 * x.shape[1], 2 * x.shape[2], self.outputs]
        return tf.nn.conv2d_transpose(x, kernel, shape, 2, "SAME")


def double(x: tf.Tensor) -> tf.Tensor:
    """Doubles a map's sides by nearest neighbour. XLA's resize lacks a second derivative."""
    return tf.nn.depth_to_space(tf.concat([x] * 4, -1), 2)


def halve(x: tf.Tensor) -> tf.Tensor:
    """Halves a map's sides, which must be even, by averaging each 2×2 square."""
    _, height, width, channels = x.shape
    return tf.reduce_mean(tf.reshape(x, [-1, height // 2, 2, width // 2, 2, channels]), [2, 4])


def _generator(spec: NetworkSpec, grow: Grow) -> keras.Model:
    inputs = inputs_of(spec, (spec.latent_size,))
    style = style_of(spec, inputs, _GENERATOR_UNITS * spec.width)

    def styled(x: tf.Tensor, level: int) -> tf.Tensor:
        """Scales each channel over the whole image (Karras et al. 2020)."""
        scales = 1 + Dense(spec, x.shape[3], _STYLE_GAIN, name=f"style{level}")(style)
        return x * tf.reshape(scales, [-1, 1, 1, x.shape[3]])

    shape = (*spec.smallest_map, spec.channels(spec.halvings))
    x = grow(
        spec, tf.reshape(Dense(spec, math.prod(shape), name="map")(style), [-1, *shape]), styled
    )
    x = tf.cast(_painted(spec, DoublingConv(spec, _COLOURS, name="up0")(x), style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, : spec.image_shape[0], : spec.image_shape[1]]))


def _painted(spec: NetworkSpec, amounts: tf.Tensor, style: tf.Tensor) -> tf.Tensor:
    """Mixes each pixel from its image's own palette, so that shapes need not learn every colour."""
    (_, height, width, _), channels = amounts.shape, spec.image_shape[2]
    if channels == 1:  # grey images gain nothing from a palette
        return Conv(spec, 1, 1, gain=_GREY_GAIN, name="grey")(tf.nn.relu(amounts))
    palette = Dense(spec, _COLOURS * channels, gain=1, name="palette")(style)
    # Pixels go last, since sums along so short a last axis are twice as slow.
    amounts = tf.transpose(tf.reshape(amounts, [-1, height * width, _COLOURS]), [0, 2, 1])
    mixed = tf.matmul(tf.reshape(palette, [-1, _COLOURS, channels]), shares(amounts), True)
    return tf.reshape(tf.transpose(mixed, [0, 2, 1]), [-1, height, width, channels])


def _critic(spec: NetworkSpec, shrink: Shrink) -> keras.Model:
    inputs = inputs_of(spec, spec.image_shape)
    rows, columns = (-side % 2**spec.halvings for side in spec.image_shape[:2])
    x = (
        tf.pad(inputs[0], [[0, 0], [0, rows], [0, columns], [0, 0]])
        if rows or columns
        else inputs[0]
    )
    x = folded(shrink(spec, x))
    hidden = _CRITIC_UNITS * spec.width
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(folded(Dense(spec, hidden, name="hidden")(x)), tf.float32)
    return keras.Model(inputs, projected(spec, x, inputs))


def _grow_convolutional(spec: NetworkSpec, x: tf.Tensor, styled: Styler) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        up = DoublingConv(spec, spec.channels(level), name=f"up{level}")
        x = up(styled(pixel_norm(tf.nn.relu(x)), level))
    return styled(tf.nn.relu(x), 0)


def _shrink_convolutional(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    # Twice as wide as its level, since all that the critic knows of texture passes through it.
    x = Conv(spec, spec.channels(2), 4, stride=2, name="down1")(x)
    for level in range(2, spec.halvings + 1):
        x = Conv(spec, spec.channels(level), 4, stride=2, name=f"down{level}")(folded(x))
    return x


def _grow_residual(spec: NetworkSpec, x: tf.Tensor, styled: Styler) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        channels = spec.channels(level)
        inner = double(styled(pixel_norm(tf.nn.relu(x)), level))
        inner = Conv(spec, channels, 3, name=f"up{level}a")(inner)
        inner = Conv(spec, channels, 3, name=f"up{level}b")(pixel_norm(tf.nn.relu(inner)))
        x = (double(Conv(spec, channels, 1, gain=1, name=f"skip{level}")(x)) + inner) * 0.5**0.5
    return styled(pixel_norm(tf.nn.relu(x)), 0)


def _shrink_residual(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    x = Conv(spec, spec.channels(1), 4, stride=2, name="down1")(x)
    for level in range(2, spec.halvings + 1):
        inner = Conv(spec, x.shape[3], 3, name=f"down{level}a")(folded(x))
        inner = halve(Conv(spec, spec.channels(level), 3, name=f"down{level}b")(folded(inner)))
        skip = Conv(spec, spec.channels(level), 1, gain=1, name=f"skip{level}")
        x = (skip(halve(x)) + inner) * 0.5**0.5
    return x


def convolutional_critic(spec: NetworkSpec) -> keras.Model:
    """Builds the critic of strided convolutions, which later generations use too."""
    return _critic(spec, _shrink_convolutional)


def convolutional(spec: NetworkSpec) -> Models:
    """Builds the first generation's convolutional generator and critic."""
    return _generator(spec, _grow_convolutional), convolutional_critic(spec)


def residual(spec: NetworkSpec) -> Models:
    """Builds the first generation's residual generator and critic."""
    return _generator(spec, _grow_residual), _critic(spec, _shrink_residual)
