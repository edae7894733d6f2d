"""An accelerator rounds the operands of every matrix product, also of float32 ones."""

import contextlib
import functools
import itertools
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.ops import gen_linalg_ops, gen_math_ops, gen_nn_ops

from tests.support import fashion
from tests.trainer import rig
from trainer.data import TrainingData
from trainer.loop.loop import summarise
from trainer.settings import TrainSettings
from trainer.step.muon import orthogonalised

MANTISSA_BITS = {"bfloat16": 7, "tf32": 10}
# The misses that docs/method.md states, and at how many times its limit each is a new fault.
KNOWN_MISSES = {"bfloat16": {"critic_loss": 3, "critic_m/features": 1.5}}
PRODUCTS = {
    gen_math_ops: ("mat_mul", "batch_mat_mul_v2", "batch_mat_mul_v3"),
    gen_nn_ops: ("conv2d", "conv2d_backprop_input", "conv2d_backprop_filter"),
    gen_linalg_ops: ("einsum",),
}


def rounded(value, bits):
    if getattr(value, "dtype", None) not in (tf.float32, np.float32):
        return value
    value, dropped = tf.convert_to_tensor(value), 23 - bits
    word = tf.bitcast(tf.stop_gradient(value), tf.int32) + (1 << (dropped - 1))
    nearest = tf.bitcast(tf.bitwise.bitwise_and(word, -(1 << dropped)), tf.float32)
    return value + tf.stop_gradient(nearest - value)


@contextlib.contextmanager
def operands_rounded_to(kind):
    """Gradients of products are products, made through the same functions."""

    def product(exact, *arguments, **keywords):
        given = tf.nest.map_structure(
            lambda x: rounded(x, MANTISSA_BITS[kind]), (arguments, keywords)
        )
        return exact(*given[0], **given[1])

    with contextlib.ExitStack() as stack:
        for module, names in PRODUCTS.items():
            for name in names:
                rough = functools.partial(product, getattr(module, name))
                stack.enter_context(mock.patch.object(module, name, rough))
        yield


def cosine(one, other):
    one, other = np.ravel(one).astype(np.float64), np.ravel(other)
    return one @ other / np.linalg.norm(one) / np.linalg.norm(other)


def some_steps(products=contextlib.nullcontext):
    """The default networks' gradients and figures on four batches of real images, at rest."""
    settings = TrainSettings(device="cpu", batch_size=32, critic_steps=1, **rig.AT_REST)
    # The codes are fitted on the host, which does not round.
    gan, stepper = rig.assemble(settings, TrainingData.from_arrays(fashion()[0][:200]))
    for _ in range(4):
        with products():
            figures = stepper.run(1).mean(0)
        gradients = rig.gradients(gan.read())
        yield {name: g for name, g in gradients.items() if g.ndim > 1 and g.shape[-1] > 1}, figures


@pytest.fixture(scope="module")
def batches():
    return list(some_steps())


@pytest.fixture
def exact(batches):
    return batches[0]


def in_float64(gradient):
    """What the four rounds do, worked out on the singular values."""
    matrix = gradient.reshape(-1, gradient.shape[-1]).astype(np.float64)
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values /= np.sum(values**4) ** 0.25
    for _ in range(4):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    return left * values @ right


def worst_cosine(gradients, **how):
    return min(
        cosine(in_float64(g), orthogonalised(tf.constant(g), **how)) for g in gradients.values()
    )


@pytest.mark.parametrize("kind", MANTISSA_BITS)
def test_the_orthogonalised_gradient_keeps_its_direction(exact, kind):
    with operands_rounded_to(kind):
        worst = worst_cosine(exact[0])
    print(f"{kind}: a cosine of {worst:.5f}")
    assert worst > 0.99


def test_the_shortcut_for_cpus_is_right_only_with_exact_products(exact):
    assert worst_cosine(exact[0], exact_products=True) > 0.9999
    with operands_rounded_to("bfloat16"):
        assert worst_cosine(exact[0], exact_products=True) < 0.99


@pytest.mark.parametrize("kind", ["bfloat16", pytest.param("tf32", marks=pytest.mark.slow)])
def test_the_losses_survive_and_gradients_turn_far_less_than_with_another_batch(batches, kind):
    exact, exact_figures = zip(*batches, strict=True)
    gradients, figures = zip(*some_steps(lambda: operands_rounded_to(kind)), strict=True)
    assert not np.array_equal(figures[0], exact_figures[0])
    ours, theirs = (summarise(np.stack(rows), clipping=False) for rows in (figures, exact_figures))
    used = {  # of each limit
        name: abs(ours[name] - theirs[name]) / max(0.02 * abs(theirs[name]), 0.01)
        for name in ("critic_loss", "generator_loss", "wasserstein", "penalty", "gradient_norm")
    }
    for name in exact[0]:
        rounding, sampling = (
            np.mean([1 - cosine(one[name], other[name]) for one, other in pairs])
            for pairs in (zip(exact, gradients, strict=True), itertools.combinations(exact, 2))
        )
        used[name] = rounding / (sampling / 10)
    misses = {name: round(float(share), 2) for name, share in used.items() if not share < 1}
    known = KNOWN_MISSES.get(kind, {})
    assert not {
        name: share
        for name, share in misses.items()
        if not any(name.startswith(start) and share < most for start, most in known.items())
    }
    if misses:
        pytest.xfail(f"These are so many times their limits: {misses}")
