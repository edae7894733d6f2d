"""Figure 1 of Gulrajani et al. 2017: what each constraint does to a critic."""

from typing import Any

import numpy as np
import scipy.optimize
import scipy.spatial
import tensorflow as tf

from pipeline.experiments.study import toy_critic
from trainer.step import losses

EXTENT = 3.0  # the surfaces cover this far from the origin
CLIPS = (0.1, 0.01, 0.001)
_GRID, _TEST_POINTS, _BINS = 61, 1_000, 41


def surface(distribution: str, clip: float | None, effort: float) -> dict[str, Any]:
    """Trains a critic on a toy distribution, and returns its values over the plane.

    The result also has the share of the exact Wasserstein distance that the critic finds.
    """
    data = toy_critic.DISTRIBUTIONS[distribution]
    critic = toy_critic.train(data, clip, depth=3, steps=round(700 * effort) + 1, batch_size=256)
    axis = np.linspace(-EXTENT, EXTENT, _GRID, dtype=np.float32)
    values = critic(np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)).numpy()

    random = np.random.default_rng(1)
    real, fake = toy_critic.batch(data, random, _TEST_POINTS)
    costs = scipy.spatial.distance.cdist(real, fake)
    exact = costs[scipy.optimize.linear_sum_assignment(costs)].mean()
    gap = np.mean(losses.wasserstein_gap(critic(real), critic(fake)))
    steepest = np.quantile(losses.gradient_norms(critic, tf.constant(fake)), 0.99)
    return {
        "values": values.reshape(_GRID, _GRID).tolist(),
        "points": real[:300].tolist(),
        # Scaled to a slope of 1, a critic's gap is a lower bound on the distance. How much of the
        # distance it finds shows how well it uses its capacity, whatever its own scale.
        "share_of_distance": float(gap / steepest / exact),
    }


def depth(clip: float | None, effort: float) -> dict[str, Any]:
    """Trains a 12-layer critic on the Swiss roll, and measures its gradients and weights."""
    steps = round(300 * effort) + 1
    critic = toy_critic.train(toy_critic.swiss_roll, clip, depth=12, steps=steps, batch_size=64)
    points = np.concatenate(toy_critic.batch(toy_critic.swiss_roll, np.random.default_rng(1), 256))
    activations = [tf.constant(points)]
    with tf.GradientTape() as tape:
        for layer in critic.layers:
            activations.append(layer(activations[-1]))
    gradients = tape.gradient(activations[-1], activations[1:-1])
    weights = np.concatenate([layer.kernel.numpy().ravel() for layer in critic.layers[1:-1]])
    bound = clip or float(np.abs(weights).max())
    counts, edges = np.histogram(
        weights.clip(-bound, bound), _BINS, (-bound * 1.0001, bound * 1.0001)
    )
    return {
        # From the layer next to the output back to the first.
        "gradient_norms": [
            float(np.linalg.norm(np.float64(g), axis=1).mean()) for g in gradients[::-1]
        ],
        "histogram": {"shares": (counts / counts.sum()).tolist(), "edges": edges.tolist()},
        "share_at_bounds": float(np.mean(np.abs(weights) > 0.9 * bound)),
    }
