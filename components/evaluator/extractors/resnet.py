"""ResNet-18 (He et al. 2016) up to its pooled features, over timm's weights."""

import tensorflow as tf

from components.evaluator.extractors import layers
from components.evaluator.extractors.layers import Weights

_EPSILON = 1e-5


def _block(x: tf.Tensor, weights: Weights, name: str, stride: int) -> tf.Tensor:
    def conv(x: tf.Tensor, conv: str, norm: str, stride: int) -> tf.Tensor:
        return layers.conv_norm(
            x, weights, f"{name}.{conv}", f"{name}.{norm}", epsilon=_EPSILON, stride=stride
        )

    shortcut = x if stride == 1 else conv(x, "downsample.0", "downsample.1", stride)
    x = tf.nn.relu(conv(x, "conv1", "bn1", stride))
    return tf.nn.relu(conv(x, "conv2", "bn2", 1) + shortcut)


def features(images: tf.Tensor, weights: Weights, dtype: tf.DType) -> tf.Tensor:
    """[n, H, W, 3] in [0, 1] to [n, 512]."""
    x = tf.cast((images - layers.IMAGENET_MEAN) / layers.IMAGENET_DEVIATION, dtype)
    x = tf.nn.relu(layers.conv_norm(x, weights, "conv1", "bn1", epsilon=_EPSILON, stride=2))
    x = tf.nn.max_pool2d(layers.pad(x, 1, 1), 3, 2, "VALID")  # zeros never win after a ReLU
    for stage in range(1, 5):
        x = _block(x, weights, f"layer{stage}.0", stride=1 if stage == 1 else 2)
        x = _block(x, weights, f"layer{stage}.1", stride=1)
    return layers.pooled(x)
