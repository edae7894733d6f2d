"""One replica's part of a step: algorithm 1 of Gulrajani et al. 2017."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from trainer.networks.pair import to_unit_range
from trainer.step import losses
from trainer.step.augment import augment, mirrored
from trainer.step.batches import Batch
from trainer.step.model import Gan


class Figures(NamedTuple):
    """Means over one replica's examples."""

    critic_loss: tf.Tensor
    critic_loss_squared: tf.Tensor
    wasserstein: tf.Tensor
    penalty: tf.Tensor
    gradient_norm: tf.Tensor
    generator_loss: tf.Tensor


class Step:
    """Call it in a replica's context.

    Under XLA, each gradient computation is compiled on its own, since a compiled function cannot
    hold the point where replicas meet.
    """

    def __init__(self, gan: Gan) -> None:
        self._gan, xla = gan, gan.recipe.jit_compile
        self._critic_gradients, self._generator_gradients = (
            tf.function(functools.partial(function, gan), jit_compile=xla or None, autograph=False)
            for function in (_critic_gradients, _generator_gradients)
        )

    def __call__(self, batch: Batch) -> Figures:
        gan = self._gan
        critic_shares = []
        for row in range(gan.recipe.critic_steps):
            gradients, shares = self._critic_gradients(Batch(*(part[row] for part in batch)))
            weights = gan.networks.critic.trainable_weights
            gan.critic_optimizer.apply_gradients(zip(gradients, weights, strict=True))
            if gan.recipe.clipping:
                clip = gan.recipe.settings.clip
                _assign(weights, losses.clipped, [(clip,)] * len(weights))
            critic_shares.append(shares)

        gradients, loss = self._generator_gradients(
            batch.latents[-1], batch.labels[-1], batch.draws[-1]
        )
        weights = gan.networks.generator.trainable_weights
        gan.generator_optimizer.apply_gradients(zip(gradients, weights, strict=True))
        _assign(gan.average, _moved_towards, [(weight, gan.average_rate) for weight in weights])

        # Each share is 1/N of a mean, and the monitor averages over replicas: multiply back.
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync
        shares = [*tf.unstack(tf.reduce_mean(critic_shares, 0)), loss]
        return Figures(*(share * replicas for share in shares))


def _shown_to_critic(gan: Gan, images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    return gan.networks.critic_view(augment(images, draws, gan.recipe.augment))


def _penalty(gan: Gan, row: Batch, real: tf.Tensor, fake: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each example's gradient norm and penalty, times its weight; most weights are zero."""
    count = row.mix.shape[0]
    weights, chosen = tf.math.top_k(
        row.penalised, math.ceil(count / gan.recipe.settings.penalty_every)
    )
    *ends, labels = (tf.gather(part, chosen) for part in (real, fake, row.mix, row.labels))
    norms = losses.gradient_norms(
        lambda x: gan.networks.score(x, labels), losses.interpolate(*ends)
    )
    places = tf.one_hot(chosen, count) * weights[:, None]  # [chosen, n]
    return tuple(
        tf.reduce_sum(places * figure[:, None], 0)
        for figure in (norms, losses.gradient_penalty(norms))
    )


def _critic_gradients(gan: Gan, row: Batch) -> tuple[list[tf.Tensor], tf.Tensor]:
    networks, batch_size = gan.networks, gan.recipe.settings.batch_size
    real = to_unit_range(row.images)
    if gan.recipe.settings.flip:  # here, since the host would take longer than a TPU's whole step
        real = mirrored(real, row.flips)
    real = _shown_to_critic(gan, real, row.draws[:, 0])
    fake = networks.generate(row.latents, row.labels, training=True)
    fake = _shown_to_critic(gan, fake, row.draws[:, 1])

    with tf.GradientTape() as tape:
        scores = networks.score(tf.concat([real, fake], 0), tf.tile(row.labels, [2]))
        gap = losses.wasserstein_gap(*tf.split(scores, 2))
        if gan.recipe.clipping:
            norms = penalty = tf.zeros_like(gap)
        else:
            norms, penalty = _penalty(gan, row, real, fake)
        per_example = gan.penalty_weight * penalty - gap
        loss = losses.replica_share(per_example, batch_size)

    watched = (tf.square(per_example), gap, penalty, norms)
    shares = tf.stack([loss, *(losses.replica_share(figure, batch_size) for figure in watched)])
    return tape.gradient(loss, networks.critic.trainable_weights), shares


def _generator_gradients(
    gan: Gan, latents: tf.Tensor, labels: tf.Tensor, draws: tf.Tensor
) -> tuple[list[tf.Tensor], tf.Tensor]:
    networks = gan.networks
    with tf.GradientTape() as tape:
        fake = _shown_to_critic(gan, networks.generate(latents, labels, training=True), draws[:, 1])
        per_example = losses.generator_loss(networks.score(fake, labels))
        loss = losses.replica_share(per_example, gan.recipe.settings.batch_size)
    return tape.gradient(loss, networks.generator.trainable_weights), loss


def _moved_towards(average: tf.Variable, weight: tf.Variable, rate: tf.Variable) -> tf.Tensor:
    return average + rate * (weight - average)


def _assign(
    variables: Sequence[tf.Variable],
    new_value: Callable[..., tf.Tensor],
    arguments: Sequence[tuple[tf.Variable, ...]],
) -> None:
    """Sets each replica's copy of each variable to `new_value(copy, *its arguments)`."""

    def update(copy: tf.Variable, *others: tf.Variable) -> None:
        copy.assign(new_value(copy, *others))

    def update_all(strategy: tf.distribute.Strategy) -> None:
        for variable, others in zip(variables, arguments, strict=True):
            strategy.extended.update(variable, update, args=others, group=False)

    tf.distribute.get_replica_context().merge_call(update_all)
