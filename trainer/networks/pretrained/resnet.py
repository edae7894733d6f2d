"""ResNet-18 (He et al. 2016) up to its pooled features, over timm's weights."""

import functools
from collections.abc import Callable, Sequence

import tensorflow as tf

from trainer.networks.pretrained import layers
from trainer.networks.pretrained.layers import Weights

Conv = Callable[..., tf.Tensor]  # `layers.conv_norm` with its weights

_EPSILON = 1e-5


def _stem(images: tf.Tensor, conv: Conv, dtype: tf.DType) -> tf.Tensor:
    x = tf.cast((images - layers.IMAGENET_MEAN) / layers.IMAGENET_DEVIATION, dtype)
    x = tf.nn.relu(conv(x, conv="conv1", norm="bn1", stride=2))
    return tf.nn.max_pool2d(layers.pad(x, 1, 1), 3, 2, "VALID")  # zeros never win after a ReLU


def _block(x: tf.Tensor, conv: Conv, stage: int, block: int) -> tf.Tensor:
    name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1

    def layer(x: tf.Tensor, kernel: str, norm: str, stride: int) -> tf.Tensor:
        return conv(x, conv=f"{name}.{kernel}", norm=f"{name}.{norm}", stride=stride)

    shortcut = x if stride == 1 else layer(x, "downsample.0", "downsample.1", stride)
    x = tf.nn.relu(layer(x, "conv1", "bn1", stride))
    return tf.nn.relu(layer(x, "conv2", "bn2", 1) + shortcut)


def features(images: tf.Tensor, weights: Weights, dtype: tf.DType) -> tf.Tensor:
    """Returns the pooled features [n, 512] of images [n, H, W, 3] in [0, 1]."""
    conv = functools.partial(layers.conv_norm, weights=weights, epsilon=_EPSILON)
    x = _stem(images, conv, dtype)
    for stage in range(1, 5):
        x = _block(_block(x, conv, stage, 0), conv, stage, 1)
    return layers.pooled(x)


def stages(
    images: tf.Tensor, weights: Weights, dtype: tf.DType, blocks: Sequence[int], packed: bool
) -> list[tf.Tensor]:
    """Returns each stage's feature map, at a 4th, an 8th, a 16th... of the images' size.

    Images are [n, H, W, 1 or 3] in [0, 1]. `blocks` is how many of each stage's two are run.
    `packed` changes only speed and rounding.
    """
    conv = functools.partial(layers.conv_norm, weights=weights, epsilon=_EPSILON, in_graph=True)
    x, maps = _stem(images, functools.partial(conv, packed=packed), dtype), []
    for stage, count in enumerate(blocks, 1):
        for block in range(count):
            x = _block(x, conv, stage, block)
        maps.append(x)
    return maps
