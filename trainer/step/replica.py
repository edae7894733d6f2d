"""One replica's part of a step: algorithm 1 of Gulrajani et al. 2017."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from trainer.networks import codes
from trainer.pair import Views, to_unit_range
from trainer.step import losses
from trainer.step.augment import augment, mirrored
from trainer.step.batches import Batch
from trainer.step.model import Gan


class StepMetrics(NamedTuple):
    """Holds one step's figures, as means over one replica's examples and over the critics."""

    critic_loss: tf.Tensor
    critic_loss_squared: tf.Tensor
    wasserstein: tf.Tensor
    penalty: tf.Tensor
    gradient_norm: tf.Tensor
    generator_loss: tf.Tensor


class _Gradients(NamedTuple):
    critics: list[tf.Tensor]
    shares: tf.Tensor  # of all StepMetrics but the last
    generator: tuple[list[tf.Tensor], tf.Tensor] | None  # and its loss, where samples are shared


class Step:
    """Runs one training step on a replica: the critic updates, the generator's and the average.

    Call it in a replica's context. Under XLA, each gradient computation is compiled on its own,
    since a compiled function cannot hold the point where replicas meet.
    """

    def __init__(self, gan: Gan) -> None:
        self._gan, xla = gan, gan.recipe.jit_compile
        self._critic_gradients, self._generator_gradients = (
            tf.function(functools.partial(function, gan), jit_compile=xla or None, autograph=False)
            for function in (_critic_gradients, _generator_gradients)
        )

    def __call__(self, batch: Batch) -> StepMetrics:
        gan, critic_shares = self._gan, []
        for row in range(gan.recipe.critic_steps):
            found = self._critic_gradients(Batch(*(part[row] for part in batch)))
            weights = list(gan.networks.weights("critic").values())
            gan.critic_optimizer.apply_gradients(zip(found.critics, weights, strict=True))
            if gan.recipe.clipping:
                clip = gan.recipe.settings.clip
                _assign(weights, losses.clipped, [(clip,)] * len(weights))
            critic_shares.append(found.shares)

        last = Batch(*(part[-1] for part in batch))
        if gan.recipe.pairing:  # it draws the last critic update's real images again
            last = last._replace(labels=batch.labels[-2])
        gradients, loss = found.generator or self._generator_gradients(last)
        weights = gan.networks.generator.trainable_weights
        gan.generator_optimizer.apply_gradients(zip(gradients, weights, strict=True))
        _assign(gan.ema, _moved_towards, [(weight, gan.ema_rate) for weight in weights])

        # Each share is 1/N of a mean, and the monitor averages over replicas: multiply back.
        replicas = tf.distribute.get_replica_context().num_replicas_in_sync
        shares = [*tf.unstack(tf.reduce_mean(critic_shares, 0)), loss]
        return StepMetrics(*(share * replicas for share in shares))


def _views(gan: Gan, images: tf.Tensor, draws: tf.Tensor, row: Batch) -> Views:
    """A paired example is never augmented, since its code and its target come from its views."""
    changed = augment(images, draws, gan.recipe.augment, gan.recipe.augmented_share)
    if gan.recipe.pairing and gan.recipe.augment:
        changed = tf.where((row.pairs < gan.paired_share)[:, None, None, None], images, changed)
    return gan.networks.views(changed)


def _real(gan: Gan, row: Batch) -> tuple[tf.Tensor, Views]:
    images = to_unit_range(row.images)
    if gan.recipe.settings.flip:  # here, since the host would take longer than a TPU's whole step
        images = mirrored(images, row.flips)
    return images, _views(gan, images, row.draws[:, 0], row)


def _fake(gan: Gan, row: Batch, images: tf.Tensor, real: Views) -> tuple[Views, tf.Tensor]:
    """The generated images' views, and each one's reconstruction loss: zero unless it is paired."""
    networks, pairing = gan.networks, gan.recipe.pairing
    if not (pairing and networks.encoder and networks.prior):
        drawn = networks.generate(row.latents, row.labels, training=True)
        return _views(gan, drawn, row.draws[:, 1], row), tf.zeros_like(row.mix)

    is_paired = row.pairs < gan.paired_share
    own = networks.encoder.encode(codes.descriptors(images, real[-1]))
    given = tf.where(
        is_paired[:, None],
        networks.encoder.jittered(own, row.latents),
        networks.prior.draw(row.latents, row.labels),
    )
    given = tf.stop_gradient(given)
    drawn = networks.generate(row.latents, row.labels, training=True, given_codes=given)
    fake = _views(gan, drawn, row.draws[:, 1], row)
    errors = codes.reconstruction_loss(pairing, (images, drawn), (real[1:], fake[1:]))
    return fake, errors * tf.cast(is_paired, tf.float32)


def _penalty(gan: Gan, row: Batch, real: Views, fake: Views) -> tuple[tf.Tensor, tf.Tensor]:
    """Each example's gradient norm and penalty, times its weight; most weights are zero."""
    count = row.mix.shape[0]
    weights, chosen = tf.math.top_k(
        row.penalised, math.ceil(count / gan.recipe.settings.penalty_every)
    )
    mix, labels = tf.gather(row.mix, chosen), tf.gather(row.labels, chosen)
    norms = []  # [critics, chosen], each in its own space
    for critic, (reals, fakes) in enumerate(zip(real, fake, strict=True)):
        points = losses.interpolate(tf.gather(reals, chosen), tf.gather(fakes, chosen), mix)
        score = functools.partial(gan.networks.score, labels=labels, critic=critic)
        norms.append(losses.gradient_norms(score, tf.stop_gradient(points)))
    places = tf.one_hot(chosen, count) * weights[:, None]  # [chosen, n]
    return tuple(
        tf.reduce_sum(places * tf.reduce_mean(figure, 0)[:, None], 0)
        for figure in (tf.stack(norms), losses.gradient_penalty(tf.stack(norms)))
    )


def _critic_gradients(gan: Gan, row: Batch) -> _Gradients:
    networks, recipe = gan.networks, gan.recipe
    share = functools.partial(losses.replica_share, global_batch_size=recipe.batch_size)
    images, real = _real(gan, row)

    with tf.GradientTape() as tape:
        fake, reconstruction = _fake(gan, row, images, real)
        if recipe.shares_samples:  # apart, so that only the samples get a gradient
            scores = [networks.scores(views, row.labels) for views in (real, fake)]
        else:
            both = [tf.concat(pair, 0) for pair in zip(real, fake, strict=True)]
            scores = tf.split(networks.scores(both, tf.tile(row.labels, [2])), 2, axis=1)
        gap = tf.reduce_mean(losses.wasserstein_gap(*scores), 0)
        if recipe.clipping:
            norms = penalty = tf.zeros_like(gap)
        else:
            norms, penalty = _penalty(gan, row, real, fake)
        per_example = gan.penalty_weight * penalty - gap
        loss = share(per_example)
        shared_loss = loss - share(reconstruction)  # which no critic's weight changes

    shares = tf.stack([loss, *map(share, (tf.square(per_example), gap, penalty, norms))])
    critics = list(networks.weights("critic").values())
    if not recipe.shares_samples:
        return _Gradients(tape.gradient(loss, critics), shares, None)
    # The generator wants to raise just what the critics lower, so one backward pass serves both.
    gradients, raising = tape.gradient(shared_loss, (critics, networks.generator.trainable_weights))
    generator_loss = share(losses.generator_loss(tf.reduce_mean(scores[1], 0)) + reconstruction)
    return _Gradients(gradients, shares, ([-one for one in raising], generator_loss))


def _generator_gradients(gan: Gan, row: Batch) -> tuple[list[tf.Tensor], tf.Tensor]:
    networks, real = gan.networks, _real(gan, row)  # unless they are paired, those are pruned
    with tf.GradientTape() as tape:
        fake, reconstruction = _fake(gan, row, *real)
        per_example = losses.generator_loss(tf.reduce_mean(networks.scores(fake, row.labels), 0))
        loss = losses.replica_share(per_example + reconstruction, gan.recipe.batch_size)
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
