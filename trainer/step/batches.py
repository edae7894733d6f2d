"""What each step trains on, as a pure function of the seed and the step's number.

Images and noise are drawn for the global batch with stateless ops, and each replica gets its
slice. So any number of replicas on any device sees the same examples, and the step's number is
all that a checkpoint needs of the data's position.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from trainer.data import TrainingData
from trainer.recipe import Recipe
from trainer.step.augment import DRAWS_PER_IMAGE

STEPS_AHEAD = 8  # enough to ride out a moment in which the host is busy with other work
_FOREVER = 2**62
_STREAMS = ("picks", "latents", "mix", "draws", "flips", "shards", "penalised")


class Batch(NamedTuple):
    """Holds one step's input. Row u of U feeds critic update u; the extra row, the generator's."""

    images: tf.Tensor  # uint8 [U, n, H, W, C]
    flips: tf.Tensor  # [U, n], uniform: with `train.flip`, an image below a half is mirrored
    pairs: tf.Tensor  # [U, n], uniform: an example below `Gan.paired_share` is paired
    labels: tf.Tensor  # int32 [U + 1, n]
    latents: tf.Tensor  # [U + 1, n, latent]
    mix: tf.Tensor  # [U, n], uniform
    penalised: tf.Tensor  # [U, n]: each example's weight in the penalty, with a global mean of 1
    draws: tf.Tensor  # [U + 1, n, 2, DRAWS_PER_IMAGE]: augmentation of the real and the fake


def _key(recipe: Recipe, stream: str, index: tf.Tensor) -> tf.Tensor:
    stream_number = recipe.settings.seed * len(_STREAMS) + _STREAMS.index(stream)
    return tf.stack([tf.constant(stream_number, tf.int64), index])


def _penalised(recipe: Recipe, key: tf.Tensor) -> tf.Tensor:
    """Every k-th example, from a random first one, so that no replica gets more than its share."""
    every = min(recipe.settings.penalty_every, recipe.batch_size)
    first = tf.random.stateless_uniform([recipe.critic_steps, 1], key, 0, every, tf.int32)
    chosen = tf.cast(tf.equal(tf.range(recipe.batch_size) % every, first), tf.float32)
    return chosen / tf.reduce_mean(chosen, 1, keepdims=True)


def _cumulative_chances(labels: tf.Tensor, balance: float) -> tf.Tensor:
    """float64 [images], ending at 1. A class of n images is drawn in proportion to n^(1 − b)."""
    counts = tf.gather(tf.math.bincount(labels, dtype=tf.float64), labels)
    sums = tf.cumsum(counts**-balance)
    return sums / sums[-1]


def _batch(
    recipe: Recipe,
    images: tf.Tensor,
    labels: tf.Tensor,
    chances: tf.Tensor | None,
    step: tf.Tensor,
    rows: tf.Tensor,
) -> Batch:
    """The examples at positions `rows` of the step's global batch."""
    updates = recipe.critic_steps

    def uniform(stream: str, *shape: int, **bounds: object) -> tf.Tensor:
        size = [updates + 1, recipe.batch_size, *shape]
        drawn = tf.random.stateless_uniform(size, _key(recipe, stream, step), **bounds)
        return tf.gather(drawn, rows, axis=1)

    if chances is None:
        picks = uniform("picks", minval=0, maxval=tf.shape(images)[0], dtype=tf.int32)
    else:
        lots = uniform("picks", dtype=tf.float64)
        picks = tf.reshape(tf.searchsorted(chances, tf.reshape(lots, [-1])), tf.shape(lots))
    latents = tf.random.stateless_normal(
        [updates + 1, recipe.batch_size, recipe.latent_size], _key(recipe, "latents", step)
    )
    penalised = _penalised(recipe, _key(recipe, "penalised", step))
    coins = uniform("flips")
    return Batch(
        images=tf.gather(images, picks[:updates]),
        flips=coins[:updates],
        pairs=tf.repeat(coins[updates:], updates, 0),
        labels=tf.gather(labels, picks),
        latents=tf.gather(latents, rows, axis=1),
        mix=uniform("mix")[:updates],
        penalised=tf.gather(penalised, rows, axis=1),
        draws=uniform("draws", 2, DRAWS_PER_IMAGE),
    )


def _windows(data: TrainingData, recipe: Recipe) -> tuple[int, int]:
    """How many groups of shards take turns in memory, and for how many steps each."""
    counts = data.train.counts
    megabytes = sum(counts) * math.prod(data.train.shape) / 2**20
    windows = min(len(counts), math.ceil(megabytes / recipe.settings.memory_mb))
    if windows == 1:
        return 1, _FOREVER // recipe.batch_size
    images_per_step = recipe.batch_size * recipe.critic_steps
    return windows, math.ceil(sum(counts) / windows / images_per_step)


def replica_batches(
    data: TrainingData, recipe: Recipe, first_step: int, context: tf.distribute.InputContext
) -> tf.data.Dataset:
    """Returns a dataset of one Batch for each local replica in turn, from `first_step` on."""
    per_replica = context.get_per_replica_batch_size(recipe.batch_size)
    local_replicas = context.num_replicas_in_sync // context.num_input_pipelines
    first_replica = context.input_pipeline_id * local_replicas
    windows, window_steps = _windows(data, recipe)
    shard_count = len(data.train.counts)

    def window_batches(window: tf.Tensor) -> tf.data.Dataset:
        # Each pass over the data deals the shards into windows afresh.
        order = tf.random.stateless_uniform(
            [shard_count], _key(recipe, "shards", window // windows)
        )
        shards = tf.sort(tf.argsort(order)[tf.cast(window % windows, tf.int32) :: windows])
        images, names = data.train.read(shards)
        labels = data.label_numbers(names)
        chances = _cumulative_chances(labels, recipe.balance) if recipe.balance else None

        def batch(turn: tf.Tensor) -> Batch:
            replica = first_replica + turn % local_replicas
            rows = replica * per_replica + tf.range(per_replica, dtype=tf.int64)
            return _batch(recipe, images, labels, chances, turn // local_replicas, rows)

        start = tf.maximum(window * window_steps, first_step)
        stop = (window + 1) * window_steps
        return tf.data.Dataset.range(start * local_replicas, stop * local_replicas).map(batch)

    numbers = tf.data.Dataset.range(first_step // window_steps, _FOREVER)
    options = tf.data.Options()
    options.autotune.enabled = False  # there is nothing to tune, and its thread is slow to end
    return (
        numbers.flat_map(window_batches)
        .prefetch(STEPS_AHEAD * local_replicas)
        .with_options(options)
    )
