"""DINOv2 (Oquab et al. 2023) up to its class token, over the weights that Meta publishes."""

import math

import numpy as np
import tensorflow as tf

from trainer.networks.pretrained import layers
from trainer.networks.pretrained.layers import Weights

_HEAD_SIZE = 64
_EPSILON = 1e-6


def _bicubic_matrix(source: int, target: int) -> np.ndarray:
    """[target, source]. PyTorch's kernel has a = −0.75, where TensorFlow's has −0.5."""
    a = -0.75
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    matrix = np.zeros((target, source))
    for offset in range(-1, 3):
        taps = np.floor(centres).astype(int) + offset
        t = np.abs(centres - taps)
        weight = np.where(
            t <= 1, ((a + 2) * t - a - 3) * t * t + 1, a * (((t - 5) * t + 8) * t - 4)
        )
        np.add.at(matrix, (np.arange(target), taps.clip(0, source - 1)), weight)
    return matrix


def _embed(images: tf.Tensor, weights: Weights) -> tf.Tensor:
    kernel = weights["embeddings.patch_embeddings.projection.weight"].transpose(2, 3, 1, 0)
    patches = tf.nn.conv2d(images, kernel, kernel.shape[0], "VALID")
    side, width = patches.shape[1], patches.shape[3]
    positions = weights["embeddings.position_embeddings"][0]  # the class token's comes first
    trained_side = math.isqrt(len(positions) - 1)
    resize = _bicubic_matrix(trained_side, side)
    grid = positions[1:].reshape(trained_side, trained_side, width)
    grid = np.einsum("ya,xb,abc->yxc", resize, resize, grid, optimize=True).astype(np.float32)
    patches += grid + weights["embeddings.patch_embeddings.projection.bias"]
    first = tf.tile(weights["embeddings.cls_token"] + positions[0], [tf.shape(images)[0], 1, 1])
    return tf.concat([first, tf.reshape(patches, [-1, side * side, width])], 1)


def _dense(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    return tf.tensordot(x, weights[f"{name}.weight"].T, 1) + weights[f"{name}.bias"]


def _norm(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    mean, variance = tf.nn.moments(x, [-1], keepdims=True)
    x = (x - mean) * tf.math.rsqrt(variance + _EPSILON)
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def _attend(x: tf.Tensor, weights: Weights, name: str) -> tf.Tensor:
    _, tokens, width = x.shape
    heads = [-1, tokens, width // _HEAD_SIZE, _HEAD_SIZE]
    query, key, value = (
        tf.reshape(_dense(x, weights, f"{name}.attention.{part}"), heads)
        for part in ("query", "key", "value")
    )
    attention = tf.nn.softmax(tf.einsum("nqhd,nkhd->nhqk", query, key) / math.sqrt(_HEAD_SIZE))
    mixed = tf.reshape(tf.einsum("nhqk,nkhd->nqhd", attention, value), [-1, tokens, width])
    return _dense(mixed, weights, f"{name}.output.dense")


def features(images: tf.Tensor, weights: Weights, dtype: tf.DType) -> tf.Tensor:
    """Returns [n, 384] features of images [n, side, side, 3] in [0, 1].

    The side is a multiple of 14.
    """
    assert dtype == tf.float32
    x = _embed((images - layers.IMAGENET_MEAN) / layers.IMAGENET_DEVIATION, weights)
    for index in range(sum(name.endswith("layer_scale1.lambda1") for name in weights)):
        name = f"encoder.layer.{index}"
        attended = _attend(_norm(x, weights, f"{name}.norm1"), weights, f"{name}.attention")
        x += attended * weights[f"{name}.layer_scale1.lambda1"]
        hidden = tf.nn.gelu(_dense(_norm(x, weights, f"{name}.norm2"), weights, f"{name}.mlp.fc1"))
        x += _dense(hidden, weights, f"{name}.mlp.fc2") * weights[f"{name}.layer_scale2.lambda1"]
    return _norm(x[:, 0], weights, "layernorm")
