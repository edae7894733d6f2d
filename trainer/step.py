"""One replica's part of a step: algorithm 1 of Gulrajani et al. 2017."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from trainer import losses
from trainer.augment import augment
from trainer.batches import Batch
from trainer.model import Gan
from trainer.networks.pair import to_unit_range


class Figures(NamedTuple):
    """Means over one replica's examples."""

    critic_loss: tf.Tensor
    critic_loss_squared: tf.Tensor
    wasserstein: tf.Tensor
    penalty: tf.Tensor
    gradient_norm: tf.Tensor
    generator_loss: tf.Tensor


def train_step(gan: Gan, batch: Batch) -> Figures:
    updates = [_update_critic(gan, batch, row) for row in range(gan.recipe.critic_steps)]
    shares = [*tf.unstack(tf.reduce_mean(updates, 0)), _update_generator(gan, batch)]
    _assign(
        gan.average,
        lambda average, weight, rate: average + rate * (weight - average),
        [(weight, gan.average_rate) for weight in gan.networks.generator.trainable_weights],
    )
    # Each share is 1/N of a mean, and the monitor averages over replicas: multiply back.
    replicas = tf.distribute.get_replica_context().num_replicas_in_sync
    return Figures(*(share * replicas for share in shares))


def _shown_to_critic(gan: Gan, images: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    return gan.networks.critic_view(augment(images, draws, gan.recipe.augment))


def _update_critic(gan: Gan, batch: Batch, row: int) -> tf.Tensor:
    networks, recipe = gan.networks, gan.recipe
    labels = batch.labels[row]
    real = _shown_to_critic(gan, to_unit_range(batch.images[row]), batch.draws[row, :, 0])
    fake = networks.generate(batch.latents[row], labels, training=True)
    fake = _shown_to_critic(gan, fake, batch.draws[row, :, 1])
    between = losses.interpolate(real, fake, batch.mix[row])

    with tf.GradientTape() as tape:
        scores = networks.score(tf.concat([real, fake], 0), tf.tile(labels, [2]))
        gap = losses.wasserstein_gap(*tf.split(scores, 2))
        if recipe.clipping:
            norms = penalty = tf.zeros_like(gap)
        else:
            norms = losses.gradient_norms(lambda points: networks.score(points, labels), between)
            penalty = losses.gradient_penalty(norms)
        per_example = gan.penalty_weight * penalty - gap
        loss = losses.replica_share(per_example, recipe.settings.batch_size)

    weights = networks.critic.trainable_weights
    gan.critic_optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
    if recipe.clipping:
        clip = recipe.settings.clip
        _assign(weights, lambda weight: tf.clip_by_value(weight, -clip, clip), [()] * len(weights))
    watched = (tf.square(per_example), gap, penalty, norms)
    return tf.stack([loss, *(losses.replica_share(x, recipe.settings.batch_size) for x in watched)])


def _update_generator(gan: Gan, batch: Batch) -> tf.Tensor:
    networks, recipe = gan.networks, gan.recipe
    weights = networks.generator.trainable_weights
    with tf.GradientTape() as tape:
        fake = networks.generate(batch.latents[-1], batch.labels[-1], training=True)
        fake = _shown_to_critic(gan, fake, batch.draws[-1, :, 1])
        per_example = losses.generator_loss(networks.score(fake, batch.labels[-1]))
        loss = losses.replica_share(per_example, recipe.settings.batch_size)
    gan.generator_optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
    return loss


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
