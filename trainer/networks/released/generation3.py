"""The third generation's networks. Checkpoints hold weights by these layers' names.

Beside the second's, they spend more on the small maps, where shapes are drawn and judged.
"""

import math

import tensorflow as tf
import tf_keras as keras

from trainer.networks.layers import (
    Conv,
    Dense,
    Models,
    along_label,
    centred,
    folded,
    inputs_of,
    pixel_norm,
    projected,
    style_of,
)
from trainer.networks.released.generation2 import (
    BILINEAR,
    NEAREST,
    channels_at,
    first_map,
    grainy,
    painted,
    pixel_critic,
    styled,
)
from trainer.networks.spec import NetworkSpec

_SMALLEST_MAP = 4  # px, of a feature critic's
_CHANNELS = {4: 6, 8: 4, 16: 2, 32: 1, 64: 1, 128: 0.5}  # per unit of width, by a map's side
_STYLE_UNITS, _CRITIC_UNITS = 8, 4  # per unit of width
_NEAREST_DOUBLINGS = 2  # the first ones, which draw shapes; later ones would hatch the image
_RESIDUAL_GAIN = 0.7
_LABEL_WEIGHT = 0.25  # beside the latent vector's; at 1, each class shrinks to one picture


def _generator(spec: NetworkSpec) -> keras.Model:
    inputs = inputs_of(spec, (spec.latent_size,))
    style = style_of(spec, inputs, _STYLE_UNITS * spec.width, _LABEL_WEIGHT)

    height, width, _ = spec.image_shape
    x, doublings = first_map(spec, style, _CHANNELS)
    kinds = [NEAREST if done < _NEAREST_DOUBLINGS else BILINEAR for done in range(doublings)]
    for done, doubling in enumerate(kinds[:-1]):
        level = doublings - 1 - done
        if done == 1:
            inner = styled(spec, pixel_norm(tf.nn.relu(x)), style, "_shapes")
            x += Conv(spec, x.shape[3], 3, gain=_RESIDUAL_GAIN, name="shapes")(inner)
        x = styled(spec, pixel_norm(tf.nn.relu(x)), style, level)
        outputs = channels_at(spec, 2 * max(x.shape[1:3]), _CHANNELS)
        x = doubling(spec, outputs, name=f"up{level}")(x)
        if done:
            x = grainy(spec, x, style, inputs[0], level)
    last = kinds[-1](spec, max(8, spec.width // 2), name="up0")
    x = tf.cast(painted(spec, last(styled(spec, tf.nn.relu(x), style, 0)), style), tf.float32)
    return keras.Model(inputs, tf.tanh(x[:, :height, :width]))


def convolutional(spec: NetworkSpec) -> Models:
    """Builds the third generation's generator, and the second's pixel critic."""
    return _generator(spec), pixel_critic(spec)


def feature_critic(spec: NetworkSpec, shape: tuple[int, ...], stage: int) -> keras.Model:
    """Builds the critic of one ResNet stage, which scores both its texture and its layout.

    It is wider for a later stage, which has more channels and fewer positions.
    """
    inputs, name, units = inputs_of(spec, shape), f"features{stage}_", _CRITIC_UNITS * spec.width
    x = folded(Conv(spec, stage * units, 1, name=f"{name}mix")(inputs[0]))
    if stage == 3:
        x = folded(Conv(spec, stage * units, 1, name=f"{name}remix")(x))
    textures = [tf.reduce_mean(x, [1, 2])]
    while max(x.shape[1:3]) > _SMALLEST_MAP:
        x = folded(Conv(spec, 2 * units, 2, stride=2, name=f"{name}down{max(x.shape[1:3])}")(x))
        textures.append(tf.reduce_mean(x, [1, 2]))
    texture = tf.cast(tf.concat(textures, 1), tf.float32)
    x = centred(tf.reshape(x, [-1, math.prod(x.shape[1:])]))
    x = tf.cast(folded(Dense(spec, units, name=f"{name}hidden")(x)), tf.float32)
    score = Dense(spec, 1, gain=1, dtype="float32", name=f"{name}texture")(texture)
    if spec.classes:  # textures tell classes apart far sooner than layouts do
        score += along_label(spec, texture, inputs[1], f"{name}texture_")
    return keras.Model(inputs, score + projected(spec, x, inputs, name))
