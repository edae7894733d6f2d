"""The built-in networks' layers. Each has a second derivative and an XLA kernel, and treats every
example on its own. Released weights depend on the constants here."""

import math
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras as keras

from trainer.networks.spec import NetworkSpec

Models = tuple[keras.Model, keras.Model]  # the generator and the critic

RELU_GAIN = math.sqrt(2)
# Weights are stored at this one size and scaled to He's on use (Karras et al. 2018), so that a
# learning rate moves every layer by the same share.
_STORED_DEVIATION = 0.05
_BIAS_SCALE = 4.0


class Weighted(keras.layers.Layer):
    """Holds a kernel and a bias. A subclass says how the kernel is applied."""

    def __init__(self, spec: NetworkSpec, outputs: int, gain: float = RELU_GAIN, **keywords: Any):
        super().__init__(**{"dtype": spec.dtype, **keywords})
        self.outputs, self._gain = outputs, gain
        self._equalized = not spec.weight_clipping  # a clip is meant for the weights as used

    def _add_weights(self, shape: list[int], fan_in: float) -> None:
        deviation = self._gain / math.sqrt(fan_in)
        stored = _STORED_DEVIATION if self._equalized else deviation
        self._scale = deviation / stored
        self.kernel = self.add_weight(
            "kernel", shape, initializer=keras.initializers.RandomNormal(0, stored)
        )
        self.bias = self.add_weight("bias", [self.outputs], initializer="zeros")

    def call(self, x: tf.Tensor) -> tf.Tensor:
        bias = self.bias * (_BIAS_SCALE if self._equalized else 1)
        return tf.nn.bias_add(self._apply(x, self.kernel * self._scale), bias)

    def _apply(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError


class Dense(Weighted):
    """Applies a dense layer, with an equalised learning rate unless weights are clipped."""

    def __init__(self, *arguments: Any, fan_in: int | None = None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._fan_in = fan_in

    def build(self, shape: tf.TensorShape) -> None:
        self._add_weights([shape[-1], self.outputs], self._fan_in or shape[-1])

    def _apply(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return x @ kernel


class Conv(Weighted):
    """Applies a padded convolution, with an equalised learning rate unless weights are clipped."""

    def __init__(
        self, spec: NetworkSpec, outputs: int, size: int, stride: int = 1, **keywords: Any
    ):
        super().__init__(spec, outputs, **keywords)
        self._size, self._stride = size, stride

    def build(self, shape: tf.TensorShape) -> None:
        self._add_weights(
            [self._size, self._size, shape[-1], self.outputs], self._size**2 * shape[-1]
        )

    def _apply(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return tf.nn.conv2d(x, kernel, self._stride, "SAME")


class SmoothDoublingConv(Weighted):
    """Upsamples by `taps` and applies a 3×3 convolution, as one transposed convolution.

    All four pixels of a square then get the same sum of weights, so flat areas cannot turn into a
    checkerboard (Odena et al. 2016).
    """

    def __init__(self, spec: NetworkSpec, outputs: int, taps: tuple[int, ...], **keywords: Any):
        super().__init__(spec, outputs, **keywords)
        line = np.stack([np.convolve(unit, taps) for unit in np.eye(3)], 1)  # [size, 3]
        self._folding = np.kron(line, line) * 2 / np.square(line).sum()

    def build(self, shape: tf.TensorShape) -> None:
        self._add_weights([3, 3, shape[-1], self.outputs], fan_in=shape[-1])

    def _apply(self, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        size = math.isqrt(len(self._folding))
        flat = tf.cast(self._folding.astype(np.float32), kernel.dtype) @ tf.reshape(kernel, [9, -1])
        kernel = tf.transpose(tf.reshape(flat, [size, size, *kernel.shape[2:]]), [0, 1, 3, 2])
        shape = [tf.shape(x)[0], 2 * x.shape[1], 2 * x.shape[2], self.outputs]
        return tf.nn.conv2d_transpose(x, kernel, shape, 2, "SAME")


def inputs_of(spec: NetworkSpec, shape: tuple[int, ...]) -> list[tf.Tensor]:
    """Returns a network's Keras inputs: one of `shape`, and a one-hot label if it has classes."""
    return [keras.Input(shape)] + ([keras.Input([spec.classes])] if spec.classes else [])


def style_of(
    spec: NetworkSpec, inputs: list[tf.Tensor], units: int, label_weight: float = 1
) -> tf.Tensor:
    """Returns the style vector [n, units], from a generator's latent vector and label."""
    x = Dense(spec, units, name="mapping")(inputs[0])
    if not spec.classes:
        return pixel_norm(tf.nn.relu(x))
    x += Dense(spec, units, label_weight * RELU_GAIN, fan_in=1, name="label")(inputs[1])
    # The twos keep oneDNN from fusing this sum with the ReLU, which fails and costs every fusion.
    return pixel_norm(tf.nn.relu(2 * x) / 2)


def projected(
    spec: NetworkSpec, x: tf.Tensor, inputs: list[tf.Tensor], name: str = ""
) -> tf.Tensor:
    """Returns a critic's score, with its label's projection added (Miyato and Koyama 2018)."""
    score = Dense(spec, 1, gain=1, dtype="float32", name=f"{name}score")(x)
    return score + along_label(spec, x, inputs[1], name) if spec.classes else score


def along_label(spec: NetworkSpec, x: tf.Tensor, labels: tf.Tensor, name: str) -> tf.Tensor:
    """Returns the dot product [n, 1] of `x` with a learned direction for each example's class."""
    units = x.shape[1]
    direction = Dense(spec, units, gain=1, fan_in=units, dtype="float32", name=f"{name}label")
    return tf.reduce_sum(direction(labels) * x, 1, keepdims=True)


def folded(x: tf.Tensor) -> tf.Tensor:
    """Applies a leaky ReLU with a negative slope.

    A unit then answers to contrast of either sign, and passes on most of its gradient, which a
    critic of slope 1 needs (Anil et al. 2019).
    """
    # LeakyRelu's gradient op gives the same values. Unlike it, it survives oneDNN's fusion under a
    # second derivative.
    return keras.layers.Lambda(
        lambda x: tf.raw_ops.LeakyReluGrad(gradients=x, features=tf.stop_gradient(x), alpha=-0.5),
        dtype=x.dtype.name,
    )(x)


def centred(x: tf.Tensor) -> tf.Tensor:
    """Subtracts the mean over the last axis.

    Units after a ReLU share a large mean, which would swamp the next layer's gradient.
    """
    return x - tf.reduce_mean(x, -1, keepdims=True)


def pixel_norm(x: tf.Tensor) -> tf.Tensor:
    """Normalises the last axis to zero mean and unit variance."""
    x = centred(x)
    return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-6)


def damping(x: tf.Tensor, bound: float) -> tf.Tensor:
    """Returns a factor that holds the root mean square over axis 1 under `bound`.

    Well below the bound, it is near 1.
    """
    return tf.math.rsqrt(1 + tf.reduce_mean(tf.square(x), 1, keepdims=True) / bound**2)


def shares(x: tf.Tensor) -> tf.Tensor:
    """Returns a softmax over axis 1, with its inputs' root mean square held under 4.5.

    Without that bound, it would saturate for good at a high learning rate.
    """
    powers = tf.exp(1.5 * x * damping(x, 3))
    return powers / tf.reduce_sum(powers, 1, keepdims=True)
