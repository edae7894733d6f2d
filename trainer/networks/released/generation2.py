"""The second generation's networks. Checkpoints hold weights by these layers' names."""

import functools
import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import tensorflow as tf
import tf_keras as keras

from trainer.networks.layers import (
    RELU_GAIN,
    Conv,
    Dense,
    Models,
    SmoothDoublingConv,
    centred,
    damping,
    folded,
    inputs_of,
    pixel_norm,
    projected,
    shares,
    style_of,
)
from trainer.networks.released import generation1
from trainer.networks.spec import NetworkSpec

_FIRST_MAP = 4  # px at least, along the longer side
_SMALLEST_MAP = 4  # px, of a feature critic's
_STYLE_UNITS = 8  # per unit of width
_CHANNELS = {4: 4, 8: 3, 16: 1.5, 32: 1, 64: 1, 128: 0.5}  # per unit of width, by a map's side
_STYLE_GAIN, _SHADING_GAIN, _GRAIN_GAIN = 0.5, 0.2, 0.2
NEAREST = functools.partial(SmoothDoublingConv, taps=(1, 1))
# The usual gain suits noise. Maps are smoother, and would grow.
BILINEAR = functools.partial(SmoothDoublingConv, taps=(1, 3, 3, 1), gain=0.6 * RELU_GAIN)
_NEAREST_DOUBLINGS = 2  # the first ones, which draw shapes; later ones would hatch the image
_GRAIN_LATENTS, _GRAIN_PACE = 4, 3  # radians per unit of each
_LARGEST_AMOUNTS = 2  # their root mean square at a pixel; past it, shading burns out in blots


def channels_at(spec: NetworkSpec, side: int, by_side: Mapping[int, float]) -> int:
    """Returns a feature map's channels: the width times the factor for the nearest side."""
    nearest = min(by_side, key=lambda known: abs(math.log(known / side)))
    return math.ceil(spec.width * by_side[nearest])


def first_map(
    spec: NetworkSpec, style: tf.Tensor, channels: Mapping[int, float]
) -> tuple[tf.Tensor, int]:
    """Returns the generator's first feature map, and the number of doublings that follow.

    They take it to the image's size, or just past it.
    """
    height, width, _ = spec.image_shape
    doublings = max(1, int(math.log2(max(height, width) / _FIRST_MAP)))
    sides = [math.ceil(side / 2**doublings) for side in (height, width)]
    shape = (*sides, channels_at(spec, max(sides), channels))
    return tf.reshape(Dense(spec, math.prod(shape), name="map")(style), [-1, *shape]), doublings


def _generator(spec: NetworkSpec) -> keras.Model:
    inputs = inputs_of(spec, (spec.latent_size,))
    style = style_of(spec, inputs, _STYLE_UNITS * spec.width)

    height, width, _ = spec.image_shape
    x, doublings = first_map(spec, style, _CHANNELS)
    for level in reversed(range(1, doublings)):
        x = styled(spec, pixel_norm(tf.nn.relu(x)), style, level)
        outputs, done = channels_at(spec, 2 * max(x.shape[1:3]), _CHANNELS), doublings - level
        doubling = NEAREST if done <= _NEAREST_DOUBLINGS else BILINEAR
        x = doubling(spec, outputs, name=f"up{level}")(x)
        if done > 1:
            x = grainy(spec, x, style, inputs[0], level)
    last = BILINEAR(spec, max(8, spec.width // 2), name="up0")
    x = tf.cast(painted(spec, last(styled(spec, tf.nn.relu(x), style, 0)), style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, :height, :width]))


def _by_channel(
    spec: NetworkSpec, x: tf.Tensor, style: tf.Tensor, gain: float, name: str
) -> tf.Tensor:
    """[n, 1, 1, the channels of x]."""
    return tf.reshape(Dense(spec, x.shape[3], gain, name=name)(style), [-1, 1, 1, x.shape[3]])


def styled(spec: NetworkSpec, x: tf.Tensor, style: tf.Tensor, level: int | str) -> tf.Tensor:
    """Scales each channel of a feature map by a factor learned from the style vector."""
    return x * (1 + _by_channel(spec, x, style, _STYLE_GAIN, f"style{level}"))


def grainy(
    spec: NetworkSpec, x: tf.Tensor, style: tf.Tensor, latents: tf.Tensor, level: int
) -> tf.Tensor:
    """Adds noise made from the latent vector to a map, at a learned strength for each channel."""
    strengths = _by_channel(spec, x, style, _GRAIN_GAIN, f"grain{level}")
    return x + strengths * tf.cast(_grain(latents, *x.shape[1:3]), x.dtype)


def _grain(latents: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """[n, height, width, 1] of noise, from which to draw texture that does not repeat.

    It is a smooth function of the latent vector, so that an image still depends on that alone.
    """
    latents = latents[:, :_GRAIN_LATENTS]
    random = np.random.RandomState(0)  # unlike default_rng's, its stream is promised not to change
    paces = random.normal(0, _GRAIN_PACE, (latents.shape[1], height * width)).astype(np.float32)
    phases = random.uniform(0, 2 * math.pi, height * width).astype(np.float32)
    return tf.reshape(tf.sin(tf.matmul(latents, paces) + phases), [-1, height, width, 1])


def painted(spec: NetworkSpec, amounts: tf.Tensor, style: tf.Tensor) -> tf.Tensor:
    """Mixes each pixel from its image's own palette, and shades it. A palette alone posterises."""
    (_, height, width, colours), channels = amounts.shape, spec.image_shape[2]
    # Pixels go last, since sums along so short a last axis are twice as slow.
    amounts = tf.transpose(tf.reshape(amounts, [-1, height * width, colours]), [0, 2, 1])
    amounts *= damping(amounts, _LARGEST_AMOUNTS)

    def mixed(name: str, gain: float, parts: tf.Tensor) -> tf.Tensor:
        palette = Dense(spec, colours * channels, gain, name=name)(style)
        return tf.matmul(tf.reshape(palette, [-1, colours, channels]), parts, True)

    shading = mixed("shading", _SHADING_GAIN / math.sqrt(colours), amounts)
    pixels = tf.transpose(mixed("palette", 1, shares(amounts)) + shading, [0, 2, 1])
    return tf.reshape(pixels, [-1, height, width, channels])


def pixel_critic(spec: NetworkSpec) -> keras.Model:
    """Builds the first generation's critic, at half the width for images past 32 px."""
    narrow = replace(spec, width=math.ceil(spec.width / 2)) if spec.halvings > 2 else spec
    return generation1.convolutional_critic(narrow)


def convolutional(spec: NetworkSpec) -> Models:
    """Builds the second generation's generator and pixel critic."""
    return _generator(spec), pixel_critic(spec)


def feature_critic(spec: NetworkSpec, shape: tuple[int, ...], stage: int) -> keras.Model:
    """Builds the critic of one ResNet stage, which scores both its texture and its layout."""
    inputs, name, width = inputs_of(spec, shape), f"features{stage}_", 4 * spec.width
    x = folded(Conv(spec, width, 1, name=f"{name}mix")(inputs[0]))
    texture = tf.cast(tf.reduce_mean(x, [1, 2]), tf.float32)
    while max(x.shape[1:3]) > _SMALLEST_MAP:
        x = folded(Conv(spec, width, 2, stride=2, name=f"{name}down{max(x.shape[1:3])}")(x))
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(folded(Dense(spec, 2 * width, name=f"{name}hidden")(x)), tf.float32)
    score = Dense(spec, 1, gain=1, dtype="float32", name=f"{name}texture")(texture)
    return keras.Model(inputs, score + projected(spec, x, inputs, name))
