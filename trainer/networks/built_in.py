"""The convolutional and residual networks. They share their ends, and differ in how they double
and halve a feature map."""

import math
from collections.abc import Callable

import tensorflow as tf
import tf_keras as keras

from trainer.networks.layers import (
    Conv,
    Dense,
    DoublingConv,
    centred,
    double,
    folded,
    halve,
    pixel_norm,
    shares,
)
from trainer.networks.spec import NetworkSpec

Layer = Callable[[tf.Tensor], tf.Tensor]
Grow = Callable[[NetworkSpec, tf.Tensor, Layer], tf.Tensor]
Shrink = Callable[[NetworkSpec, tf.Tensor], tf.Tensor]
Models = tuple[keras.Model, keras.Model]

_GENERATOR_UNITS, _CRITIC_UNITS = 16, 8  # of the dense layers, per unit of width
_COLOURS = 8  # in each image's palette
_GREY_GAIN = 0.5  # keeps the first images clear of tanh's flat ends
_STYLE_GAIN = 0.5


def _inputs(spec: NetworkSpec, shape: tuple[int, ...]) -> list[tf.Tensor]:
    return [keras.Input(shape)] + ([keras.Input([spec.classes])] if spec.classes else [])


def _generator(spec: NetworkSpec, grow: Grow) -> keras.Model:
    inputs = _inputs(spec, (spec.latent_size,))
    x = Dense(spec, _GENERATOR_UNITS * spec.width)(inputs[0])
    if spec.classes:
        x += Dense(spec, _GENERATOR_UNITS * spec.width, fan_in=1)(inputs[1])
    style = pixel_norm(tf.nn.relu(x))

    def styled(x: tf.Tensor) -> tf.Tensor:
        """Scales each channel over the whole image (Karras et al. 2020)."""
        return x * tf.reshape(
            1 + Dense(spec, x.shape[3], _STYLE_GAIN)(style), [-1, 1, 1, x.shape[3]]
        )

    shape = (*spec.smallest_map, spec.channels(spec.halvings))
    x = grow(spec, tf.reshape(Dense(spec, math.prod(shape))(style), [-1, *shape]), styled)
    x = tf.cast(_painted(spec, DoublingConv(spec, _COLOURS)(x), style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, : spec.image_shape[0], : spec.image_shape[1]]))


def _painted(spec: NetworkSpec, amounts: tf.Tensor, style: tf.Tensor) -> tf.Tensor:
    """Mixes each pixel from its image's own palette, so that shapes need not learn every colour."""
    (_, height, width, _), channels = amounts.shape, spec.image_shape[2]
    if channels == 1:  # grey images gain nothing from a palette
        return Conv(spec, 1, 1, gain=_GREY_GAIN)(tf.nn.relu(amounts))
    palette = Dense(spec, _COLOURS * channels, gain=1)(style)
    # Pixels go last, since sums along so short a last axis are twice as slow.
    amounts = tf.transpose(tf.reshape(amounts, [-1, height * width, _COLOURS]), [0, 2, 1])
    mixed = tf.matmul(tf.reshape(palette, [-1, _COLOURS, channels]), shares(amounts), True)
    return tf.reshape(tf.transpose(mixed, [0, 2, 1]), [-1, height, width, channels])


def _critic(spec: NetworkSpec, shrink: Shrink) -> keras.Model:
    inputs = _inputs(spec, spec.image_shape)
    rows, columns = (-side % 2**spec.halvings for side in spec.image_shape[:2])
    x = (
        tf.pad(inputs[0], [[0, 0], [0, rows], [0, columns], [0, 0]])
        if rows or columns
        else inputs[0]
    )
    x = folded(shrink(spec, x))
    hidden = _CRITIC_UNITS * spec.width
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(folded(Dense(spec, hidden)(x)), tf.float32)
    score = Dense(spec, 1, gain=1, dtype="float32")(x)
    if spec.classes:  # projection (Miyato and Koyama 2018)
        direction = Dense(spec, hidden, gain=1, fan_in=hidden, dtype="float32")(inputs[1])
        score += tf.reduce_sum(direction * x, 1, keepdims=True)
    return keras.Model(inputs, score)


def _grow_convolutional(spec: NetworkSpec, x: tf.Tensor, styled: Layer) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        x = DoublingConv(spec, spec.channels(level))(styled(pixel_norm(tf.nn.relu(x))))
    return styled(tf.nn.relu(x))


def _shrink_convolutional(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    # Twice as wide as its level, since all that the critic knows of texture passes through it.
    x = Conv(spec, spec.channels(2), 4, stride=2)(x)
    for level in range(2, spec.halvings + 1):
        x = Conv(spec, spec.channels(level), 4, stride=2)(folded(x))
    return x


def _grow_residual(spec: NetworkSpec, x: tf.Tensor, styled: Layer) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        channels = spec.channels(level)
        inner = Conv(spec, channels, 3)(double(styled(pixel_norm(tf.nn.relu(x)))))
        inner = Conv(spec, channels, 3)(pixel_norm(tf.nn.relu(inner)))
        x = (double(Conv(spec, channels, 1, gain=1)(x)) + inner) * 0.5**0.5
    return styled(pixel_norm(tf.nn.relu(x)))


def _shrink_residual(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    x = Conv(spec, spec.channels(1), 4, stride=2)(x)
    for level in range(2, spec.halvings + 1):
        inner = Conv(spec, x.shape[3], 3)(folded(x))
        inner = halve(Conv(spec, spec.channels(level), 3)(folded(inner)))
        x = (Conv(spec, spec.channels(level), 1, gain=1)(halve(x)) + inner) * 0.5**0.5
    return x


def convolutional(spec: NetworkSpec) -> Models:
    return _generator(spec, _grow_convolutional), _critic(spec, _shrink_convolutional)


def residual(spec: NetworkSpec) -> Models:
    return _generator(spec, _grow_residual), _critic(spec, _shrink_residual)
