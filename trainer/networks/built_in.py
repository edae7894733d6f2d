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
    halve,
    leaky,
    pixel_norm,
)
from trainer.networks.spec import NetworkSpec

Body = Callable[[NetworkSpec, tf.Tensor], tf.Tensor]
Models = tuple[keras.Model, keras.Model]

_GENERATOR_UNITS, _CRITIC_UNITS = 16, 8  # of the dense layers, per unit of width
_OUTPUT_GAIN = 0.5  # keeps the first images clear of tanh's flat ends


def _inputs(spec: NetworkSpec, shape: tuple[int, ...]) -> list[tf.Tensor]:
    return [keras.Input(shape)] + ([keras.Input([spec.classes])] if spec.classes else [])


def _generator(spec: NetworkSpec, grow: Body) -> keras.Model:
    inputs = _inputs(spec, (spec.latent_size,))
    x = Dense(spec, _GENERATOR_UNITS * spec.width)(inputs[0])
    if spec.classes:
        x += Dense(spec, _GENERATOR_UNITS * spec.width, fan_in=1)(inputs[1])
    shape = (*spec.smallest_map, spec.channels(spec.halvings))
    x = Dense(spec, math.prod(shape))(pixel_norm(tf.nn.relu(x)))
    x = tf.cast(grow(spec, tf.reshape(x, [-1, *shape])), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, : spec.image_shape[0], : spec.image_shape[1]]))


def _critic(spec: NetworkSpec, shrink: Body) -> keras.Model:
    inputs = _inputs(spec, spec.image_shape)
    rows, columns = (-side % 2**spec.halvings for side in spec.image_shape[:2])
    x = (
        tf.pad(inputs[0], [[0, 0], [0, rows], [0, columns], [0, 0]])
        if rows or columns
        else inputs[0]
    )
    x = leaky(shrink(spec, x))
    hidden = _CRITIC_UNITS * spec.width
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(leaky(Dense(spec, hidden)(x)), tf.float32)
    score = Dense(spec, 1, gain=1, dtype="float32")(x)
    if spec.classes:  # projection (Miyato and Koyama 2018)
        direction = Dense(spec, hidden, gain=1, fan_in=hidden, dtype="float32")(inputs[1])
        score += tf.reduce_sum(direction * x, 1, keepdims=True)
    return keras.Model(inputs, score)


def _grow_convolutional(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        x = DoublingConv(spec, spec.channels(level))(pixel_norm(tf.nn.relu(x)))
    return DoublingConv(spec, spec.image_shape[2], _OUTPUT_GAIN)(tf.nn.relu(x))


def _shrink_convolutional(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    for level in range(1, spec.halvings + 1):
        x = Conv(spec, spec.channels(level), 4, stride=2)(x if level == 1 else leaky(x))
    return x


def _grow_residual(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    for level in reversed(range(1, spec.halvings)):
        channels = spec.channels(level)
        inner = Conv(spec, channels, 3)(double(pixel_norm(tf.nn.relu(x))))
        inner = Conv(spec, channels, 3)(pixel_norm(tf.nn.relu(inner)))
        x = (double(Conv(spec, channels, 1, gain=1)(x)) + inner) * 0.5**0.5
    return DoublingConv(spec, spec.image_shape[2], _OUTPUT_GAIN)(pixel_norm(tf.nn.relu(x)))


def _shrink_residual(spec: NetworkSpec, x: tf.Tensor) -> tf.Tensor:
    x = Conv(spec, spec.channels(1), 4, stride=2)(x)
    for level in range(2, spec.halvings + 1):
        inner = Conv(spec, x.shape[3], 3)(leaky(x))
        inner = halve(Conv(spec, spec.channels(level), 3)(leaky(inner)))
        x = (Conv(spec, spec.channels(level), 1, gain=1)(halve(x)) + inner) * 0.5**0.5
    return x


def convolutional(spec: NetworkSpec) -> Models:
    return _generator(spec, _grow_convolutional), _critic(spec, _shrink_convolutional)


def residual(spec: NetworkSpec) -> Models:
    return _generator(spec, _grow_residual), _critic(spec, _shrink_residual)
