"""Inference layers over PyTorch-named weights, shared by the convolutional extractors."""

import contextlib
from collections.abc import Mapping

import numpy as np
import tensorflow as tf

Weights = Mapping[str, np.ndarray]

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def pad(x: tf.Tensor, rows: int, columns: int) -> tf.Tensor:
    """Pads both sides alike, as PyTorch does; TensorFlow's SAME is lopsided at stride 2."""
    return tf.pad(x, [[0, 0], [rows, rows], [columns, columns], [0, 0]])


def conv_norm(
    x: tf.Tensor,
    weights: Weights,
    conv: str,
    norm: str,
    *,
    epsilon: float,
    stride: int = 1,
    padded: bool = True,
    in_graph: bool = False,
) -> tf.Tensor:
    """A convolution with the batch normalisation after it folded into its kernel."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + epsilon)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale  # [H, W, in, out]
    if padded and stride > 1:
        x = pad(x, kernel.shape[0] // 2, kernel.shape[1] // 2)
    padding = "SAME" if padded and stride == 1 else "VALID"
    # In the graph, each pass of its optimizer copies them; outside, a TPU is sent them each step.
    with contextlib.nullcontext() if in_graph else tf.init_scope():
        kernel, bias = (tf.constant(part.astype(x.dtype.as_numpy_dtype)) for part in (kernel, bias))
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)


def pooled(x: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.cast(x, tf.float32), [1, 2])
