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


def _packed(x: tf.Tensor, kernel: np.ndarray) -> tuple[tf.Tensor, np.ndarray]:
    """A padded convolution of stride 2, as an unpadded one of stride 1 over 2×2 squares of pixels.

    Its gradient then has four times the channels, and fills more of a vector register.
    """
    size, _, channels, outputs = kernel.shape  # the size is odd, and a row of zeros makes it even
    half = size // 2
    margins = [[half + 1, half - 1 + side % 2] for side in x.shape[1:3]]
    kernel = np.pad(kernel, [(1, 0), (1, 0), (0, 0), (0, 0)])
    kernel = kernel.reshape(half + 1, 2, half + 1, 2, channels, outputs).swapaxes(1, 2)
    return (
        tf.nn.space_to_depth(tf.pad(x, [[0, 0], *margins, [0, 0]]), 2),
        kernel.reshape(half + 1, half + 1, 4 * channels, outputs),
    )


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
    packed: bool = False,
) -> tf.Tensor:
    """Applies a convolution, with the batch normalisation after it folded into its kernel."""
    scale = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + epsilon)
    bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
    kernel = weights[f"{conv}.weight"].transpose(2, 3, 1, 0) * scale  # [H, W, in, out]
    if packed:
        (x, kernel), stride, padded = _packed(x, kernel), 1, False
    if padded and stride > 1:
        x = pad(x, kernel.shape[0] // 2, kernel.shape[1] // 2)
    padding = "SAME" if padded and stride == 1 else "VALID"
    # In the graph, each pass of its optimizer copies them; outside, a TPU is sent them each step.
    with contextlib.nullcontext() if in_graph else tf.init_scope():
        kernel, bias = (tf.constant(part.astype(x.dtype.as_numpy_dtype)) for part in (kernel, bias))
    return tf.nn.bias_add(tf.nn.conv2d(x, kernel, stride, padding), bias)


def pooled(x: tf.Tensor) -> tf.Tensor:
    """Returns each channel's mean over the whole map, as float32 [n, C]."""
    return tf.reduce_mean(tf.cast(x, tf.float32), [1, 2])
