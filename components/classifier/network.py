"""The network, and its training. It owes nothing to the pretrained ones that the critics use."""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf
import tf_keras as keras

BATCH = 32
_CHANNELS = (16, 32, 64, 64)
_HALVED_FROM = 40  # px; the first layer then has a stride, so that the cost stays that of 32 px
_RATE, _WEIGHT_DECAY, _WARM_UP = 6e-3, 0.05, 0.15
_PREDICTED_AT_ONCE = 256

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]  # of the targets and the logits


def cross_entropy(labels: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)


def build(shape: Sequence[int], outputs: int) -> keras.Model:
    """Builds the network from uint8 images to logits.

    Stored scorers hold its weights in this order.
    """
    layers = keras.layers
    x = layers.Rescaling(1 / 127.5, -1)(images := keras.Input(shape, dtype=tf.uint8))
    for number, channels in enumerate(_CHANNELS):
        stride = 2 if not number and min(shape[:2]) >= _HALVED_FROM else 1
        x = layers.MaxPool2D(padding="same")(x) if number else x
        x = layers.Conv2D(channels, 2 + stride, stride, "same", use_bias=False)(x)
        x = layers.ReLU()(layers.BatchNormalization(momentum=0.9)(x))
    return keras.Model(images, layers.Dense(outputs)(layers.GlobalAveragePooling2D()(x)))


def predictor(model: keras.Model) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function that computes the model's logits for uint8 images, in batches."""
    spec = tf.TensorSpec(model.input_shape, tf.uint8)
    call = tf.function(model, input_signature=[spec], autograph=False)

    def logits(images: np.ndarray) -> np.ndarray:
        starts = range(0, len(images), _PREDICTED_AT_ONCE)
        return np.concatenate([call(images[at : at + _PREDICTED_AT_ONCE]) for at in starts])

    return logits


class Classifier:
    """A small convolutional classifier that can be trained many times.

    Each `fit` starts afresh, but shares the traced step.
    """

    def __init__(self, shape: Sequence[int], outputs: int, loss: Loss = cross_entropy) -> None:
        self.model, self._loss = build(shape, outputs), loss
        self.logits = predictor(self.model)
        self._first = self.model.get_weights()
        self._rate = tf.Variable(0.0)
        self._optimizer = keras.optimizers.legacy.Adam(self._rate)  # one op for each weight
        self._step = tf.function(self._update, autograph=False)

    def _update(self, images: tf.Tensor, targets: tf.Tensor, rate: tf.Tensor) -> None:
        weights = self.model.trainable_weights
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(self._loss(targets, self.model(images, training=True)))
        with tf.control_dependencies([self._rate.assign(rate)]):
            self._optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        for kernel in (one for one in weights if len(one.shape) > 1):
            kernel.assign(kernel * (1 - rate * _WEIGHT_DECAY))

    def fit(
        self,
        images: np.ndarray,
        targets: np.ndarray,
        batches: Sequence[np.ndarray] | np.ndarray,
        flips: bool,
        seed: int,
    ) -> None:
        """Trains from new random weights.

        Each of `batches` holds the indices of one step's images.
        """
        random = np.random.default_rng(seed)
        self.model.set_weights([_drawn(one, random) for one in self._first])
        for variable in self._optimizer.variables():
            variable.assign(tf.zeros_like(variable))
        shares = (np.arange(len(batches)) + 0.5) / len(batches)
        rates = np.interp(shares, [0, _WARM_UP, 1], [0, _RATE, 0]).astype(np.float32)
        for places, rate in zip(batches, rates, strict=True):
            batch, mirrored = images[places], flips & (random.random(len(places)) < 0.5)
            batch[mirrored] = batch[mirrored, :, ::-1]
            self._step(tf.constant(batch), tf.constant(targets[places]), tf.constant(rate))


def _drawn(first: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A kernel anew. Biases and statistics start from constants."""
    if first.ndim == 1:
        return first
    return random.normal(0, first[..., 0].size ** -0.5, first.shape).astype(np.float32)


def evenly(labels: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Returns, for each entry of `classes`, the index of a random image of that class."""
    order, counts = np.argsort(labels, kind="stable"), np.bincount(labels)
    starts = np.cumsum(counts) - counts
    return order[starts[classes] + random.integers(counts[classes])]
