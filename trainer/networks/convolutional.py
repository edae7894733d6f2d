"""The default generator and critics, which are generation 4 of `convolutional`.

Checkpoints hold weights by these layers' names.
"""

import math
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
    along_label,
    centred,
    damping,
    folded,
    inputs_of,
    pixel_norm,
    projected,
    shares,
    style_of,
)
from trainer.networks.spec import NetworkSpec

_SMALLEST_MAP = 4  # px: at least this in the generator, and at most this in a feature critic
_CHANNELS = {4: 6, 8: 4, 16: 2, 32: 1, 64: 1, 128: 0.5}  # per unit of width, by a map's side
_STYLE_UNITS, _PIXEL_CRITIC_UNITS, _FEATURE_CRITIC_UNITS = 8, 8, 4  # per unit of width
_NEAREST_DOUBLINGS = 2  # the first ones, which draw shapes; later ones would hatch the image
_STYLE_GAIN, _SHADING_GAIN, _GRAIN_GAIN, _RESIDUAL_GAIN = 0.5, 0.2, 0.2, 0.7
_BILINEAR_GAIN = 0.6 * RELU_GAIN  # the usual gain suits noise; maps are smoother, and would grow
_LABEL_WEIGHT = 0.25  # beside the latent vector's; at 1, each class shrinks to one picture
_GRAIN_LATENTS, _GRAIN_PACE = 4, 3  # radians per unit of each
_LARGEST_AMOUNTS = 2  # their root mean square at a pixel; past it, shading burns out in blots


def build(spec: NetworkSpec) -> Models:
    """Builds the generator and the pixel critic."""
    return _generator(spec), _pixel_critic(spec)


def _generator(spec: NetworkSpec) -> keras.Model:
    inputs = inputs_of(spec, (spec.latent_size,))
    style = style_of(spec, inputs, _STYLE_UNITS * spec.width, _LABEL_WEIGHT)

    def by_channel(x: tf.Tensor, gain: float, name: str) -> tf.Tensor:  # [n, 1, 1, channels]
        return tf.reshape(Dense(spec, x.shape[3], gain, name=name)(style), [-1, 1, 1, x.shape[3]])

    def styled(x: tf.Tensor, name: int | str) -> tf.Tensor:  # as in Karras et al. 2020
        return x * (1 + by_channel(x, _STYLE_GAIN, f"style{name}"))

    height, width, _ = spec.image_shape
    doublings = max(1, int(math.log2(max(height, width) / _SMALLEST_MAP)))
    sides = [math.ceil(side / 2**doublings) for side in (height, width)]
    shape = (*sides, _channels(spec, max(sides)))
    x = tf.reshape(Dense(spec, math.prod(shape), name="map")(style), [-1, *shape])
    for done in range(doublings - 1):
        level = doublings - 1 - done
        if done == 1:
            inner = styled(pixel_norm(tf.nn.relu(x)), "_shapes")
            x += Conv(spec, x.shape[3], 3, gain=_RESIDUAL_GAIN, name="shapes")(inner)
        doubling = _doubling(spec, _channels(spec, 2 * max(x.shape[1:3])), done, f"up{level}")
        x = doubling(styled(pixel_norm(tf.nn.relu(x)), level))
        if done:
            grain = tf.cast(_grain(inputs[0], *x.shape[1:3]), x.dtype)
            x += by_channel(x, _GRAIN_GAIN, f"grain{level}") * grain
    last = _doubling(spec, max(8, spec.width // 2), doublings - 1, "up0")
    x = tf.cast(_painted(spec, last(styled(tf.nn.relu(x), 0)), style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, :height, :width]))


def _channels(spec: NetworkSpec, side: int) -> int:
    nearest = min(_CHANNELS, key=lambda known: abs(math.log(known / side)))
    return math.ceil(spec.width * _CHANNELS[nearest])


def _doubling(spec: NetworkSpec, outputs: int, done: int, name: str) -> SmoothDoublingConv:
    if done < _NEAREST_DOUBLINGS:
        return SmoothDoublingConv(spec, outputs, (1, 1), name=name)
    return SmoothDoublingConv(spec, outputs, (1, 3, 3, 1), gain=_BILINEAR_GAIN, name=name)


def _grain(latents: tf.Tensor, height: int, width: int) -> tf.Tensor:
    """[n, height, width, 1] of noise, from which to draw texture that does not repeat.

    It is a smooth function of the latent vector, so that an image still depends on that alone.
    """
    latents = latents[:, :_GRAIN_LATENTS]
    random = np.random.RandomState(0)  # unlike default_rng's, its stream is promised not to change
    paces = random.normal(0, _GRAIN_PACE, (latents.shape[1], height * width)).astype(np.float32)
    phases = random.uniform(0, 2 * math.pi, height * width).astype(np.float32)
    return tf.reshape(tf.sin(tf.matmul(latents, paces) + phases), [-1, height, width, 1])


def _painted(spec: NetworkSpec, amounts: tf.Tensor, style: tf.Tensor) -> tf.Tensor:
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


def _pixel_critic(spec: NetworkSpec) -> keras.Model:
    if spec.halvings > 2:  # past 32 px
        spec = replace(spec, width=math.ceil(spec.width / 2))
    inputs = inputs_of(spec, spec.image_shape)
    x = inputs[0]
    rows, columns = (-side % 2**spec.halvings for side in spec.image_shape[:2])
    if rows or columns:
        x = tf.pad(x, [[0, 0], [0, rows], [0, columns], [0, 0]])
    for level in range(1, spec.halvings + 1):
        # The first is as wide as the second, since all that is known of texture passes through it.
        x = folded(Conv(spec, spec.channels(max(2, level)), 4, stride=2, name=f"down{level}")(x))
    hidden = _hidden(spec, x, _PIXEL_CRITIC_UNITS * spec.width, "hidden")
    return keras.Model(inputs, projected(spec, hidden, inputs))


def feature_critic(spec: NetworkSpec, shape: tuple[int, ...], stage: int) -> keras.Model:
    """Builds the critic of one ResNet stage, which scores both its texture and its layout.

    It is wider for a later stage, which has more channels and fewer positions.
    """
    inputs, name = inputs_of(spec, shape), f"features{stage}_"
    units = _FEATURE_CRITIC_UNITS * spec.width
    x = folded(Conv(spec, stage * units, 1, name=f"{name}mix")(inputs[0]))
    if stage == 3:
        x = folded(Conv(spec, stage * units, 1, name=f"{name}remix")(x))
    textures = [tf.reduce_mean(x, [1, 2])]
    while max(x.shape[1:3]) > _SMALLEST_MAP:
        x = folded(Conv(spec, 2 * units, 2, stride=2, name=f"{name}down{max(x.shape[1:3])}")(x))
        textures.append(tf.reduce_mean(x, [1, 2]))
    texture = tf.cast(tf.concat(textures, 1), tf.float32)
    layout = _hidden(spec, x, units, f"{name}hidden")
    score = Dense(spec, 1, gain=1, dtype="float32", name=f"{name}texture")(texture)
    if spec.classes:  # textures tell classes apart far sooner than layouts do
        score += along_label(spec, texture, inputs[1], f"{name}texture_")
    return keras.Model(inputs, score + projected(spec, layout, inputs, name))


def _hidden(spec: NetworkSpec, x: tf.Tensor, units: int, name: str) -> tf.Tensor:
    """float32 [n, units], from a whole map."""
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    return tf.cast(folded(Dense(spec, units, name=name)(x)), tf.float32)
