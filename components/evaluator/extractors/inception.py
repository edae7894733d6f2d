"""Inception-v3 (Szegedy et al. 2016) up to its pooled features.

Two networks share these weight names. Torchvision's and timm's is the plain one. The 2015 graph
behind published FIDs leaves padding out of its averages, and takes a maximum in its last block.
"""

from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from trainer.networks.pretrained import layers
from trainer.networks.pretrained.layers import Weights

_EPSILON = 1e-3
_CANONICAL_CLASSES = 1008


def is_canonical(weights: Weights) -> bool:
    """Returns whether these are the weights of the 2015 graph behind published FIDs."""
    return len(weights.get("fc.bias", np.empty(0))) == _CANONICAL_CLASSES


@dataclass(frozen=True)
class _Block:
    weights: Weights
    prefix: str

    def conv(self, x: tf.Tensor, name: str, stride: int = 1, padded: bool = True) -> tf.Tensor:
        conv, norm = f"{self.prefix}{name}.conv", f"{self.prefix}{name}.bn"
        return tf.nn.relu(
            layers.conv_norm(
                x, self.weights, conv, norm, epsilon=_EPSILON, stride=stride, padded=padded
            )
        )

    def chain(self, x: tf.Tensor, branch: str, length: int) -> tf.Tensor:
        for position in range(1, length + 1):
            x = self.conv(x, f"{branch}_{position}")
        return x

    def fork(self, x: tf.Tensor, name: str) -> list[tf.Tensor]:
        return [self.conv(x, f"{name}a"), self.conv(x, f"{name}b")]

    def pooled(self, x: tf.Tensor) -> tf.Tensor:
        if not is_canonical(self.weights):
            x = tf.nn.avg_pool2d(layers.pad(x, 1, 1), 3, 1, "VALID")
        elif self.prefix == "Mixed_7c.":
            x = tf.nn.max_pool2d(x, 3, 1, "SAME")
        else:
            x = tf.nn.avg_pool2d(x, 3, 1, "SAME")
        return self.conv(x, "branch_pool")


def _halve(x: tf.Tensor) -> tf.Tensor:
    return tf.nn.max_pool2d(x, 3, 2, "VALID")


def _stem(x: tf.Tensor, b: _Block) -> tf.Tensor:
    x = b.conv(x, "Conv2d_1a_3x3", stride=2, padded=False)
    x = _halve(b.conv(b.conv(x, "Conv2d_2a_3x3", padded=False), "Conv2d_2b_3x3"))
    return _halve(b.conv(b.conv(x, "Conv2d_3b_1x1"), "Conv2d_4a_3x3", padded=False))


def _at_35(x: tf.Tensor, b: _Block) -> list[tf.Tensor]:
    wide = b.chain(x, "branch5x5", 2), b.chain(x, "branch3x3dbl", 3)
    return [b.conv(x, "branch1x1"), *wide, b.pooled(x)]


def _to_17(x: tf.Tensor, b: _Block) -> list[tf.Tensor]:
    double = b.conv(b.chain(x, "branch3x3dbl", 2), "branch3x3dbl_3", stride=2, padded=False)
    return [b.conv(x, "branch3x3", stride=2, padded=False), double, _halve(x)]


def _at_17(x: tf.Tensor, b: _Block) -> list[tf.Tensor]:
    wide = b.chain(x, "branch7x7", 3), b.chain(x, "branch7x7dbl", 5)
    return [b.conv(x, "branch1x1"), *wide, b.pooled(x)]


def _to_8(x: tf.Tensor, b: _Block) -> list[tf.Tensor]:
    short = b.conv(b.chain(x, "branch3x3", 1), "branch3x3_2", stride=2, padded=False)
    long = b.conv(b.chain(x, "branch7x7x3", 3), "branch7x7x3_4", stride=2, padded=False)
    return [short, long, _halve(x)]


def _at_8(x: tf.Tensor, b: _Block) -> list[tf.Tensor]:
    single = b.fork(b.chain(x, "branch3x3", 1), "branch3x3_2")
    double = b.fork(b.chain(x, "branch3x3dbl", 2), "branch3x3dbl_3")
    return [b.conv(x, "branch1x1"), *single, *double, b.pooled(x)]


_STAGES = (
    (_at_35, "5b 5c 5d"),
    (_to_17, "6a"),
    (_at_17, "6b 6c 6d 6e"),
    (_to_8, "7a"),
    (_at_8, "7b 7c"),
)


def features(images: tf.Tensor, weights: Weights, dtype: tf.DType) -> tf.Tensor:
    """Returns [n, 2048] pooled features of images [n, 299, 299, 3] in [0, 1]."""
    x = _stem(tf.cast(images * 2 - 1, dtype), _Block(weights, ""))
    for branches, names in _STAGES:
        for name in names.split():
            x = tf.concat(branches(x, _Block(weights, f"Mixed_{name}.")), 3)
    return layers.pooled(x)
