"""Runs the step on every replica, many times per call, without returning to the host."""

import functools

import numpy as np
import tensorflow as tf

from trainer.data import TrainingData
from trainer.devices.strategy import Placement
from trainer.step.batches import Batch, replica_batches
from trainer.step.model import Gan
from trainer.step.replica import Figures, Step


class Stepper:
    def __init__(self, gan: Gan, data: TrainingData, placement: Placement) -> None:
        self._gan = gan
        self._data = data
        self._strategy = placement.strategy
        self._replicas = placement.replicas
        self._is_one_cpu = (placement.device, placement.replicas) == ("cpu", 1)
        # TPUStrategy compiles the whole step itself, and refuses a nested jit_compile.
        self._step = Step(gan, xla=gan.recipe.xla and placement.device != "tpu")
        # AutoGraph has nothing to convert here, and would double the time to the first step.
        self._run = tf.function(self._steps, autograph=False)
        self._compare = tf.function(self._largest_difference, autograph=False)

    def seek(self, step: int) -> None:
        batches = functools.partial(replica_batches, self._data, self._gan.recipe, step)
        if self._is_one_cpu:
            # A distributed iterator's tuning thread cannot be turned off. It can miss its
            # cancellation, and then stalls the process for up to a minute when it is freed.
            self._batches = iter(batches(tf.distribute.InputContext()))
        else:
            self._batches = iter(self._strategy.distribute_datasets_from_function(batches))

    def run(self, steps: int) -> np.ndarray:
        """[replicas, figures]: each replica's Figures, averaged over the steps."""
        return self._run(self._batches, tf.constant(steps)).numpy() / max(steps, 1)

    def weight_difference(self) -> float:
        """How far any replica's copy of any weight lies from the first replica's."""
        return float(np.max(self._compare())) if self._replicas > 1 else 0.0

    def _replica_step(self, batch: Batch) -> tf.Tensor:
        return _own_row(tf.stack(self._step(batch)))

    def _steps(self, batches: tf.distribute.DistributedIterator, steps: tf.Tensor) -> tf.Tensor:
        def one_step(done: tf.Tensor, total: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            rows = self._strategy.run(self._replica_step, (next(batches),))
            return done + 1, total + self._strategy.reduce("SUM", rows, axis=None)

        # The loop stays outside `run`: a merge_call cannot cross a loop's boundary.
        start = (0, tf.zeros([self._replicas, len(Figures._fields)]))
        return tf.while_loop(lambda done, _: done < steps, one_step, start, parallel_iterations=1)[
            1
        ]

    def _largest_difference(self) -> tf.Tensor:
        networks = self._gan.networks

        def from_first_replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            weights = networks.generator.trainable_weights + networks.critic.trainable_weights
            own = tf.concat([tf.reshape(weight, [-1]) for weight in weights], 0)
            is_first = tf.equal(context.replica_id_in_sync_group, 0)
            first = context.all_reduce("SUM", tf.where(is_first, own, 0.0))
            return _own_row(tf.reduce_max(tf.abs(own - first))[None])

        return self._strategy.reduce("SUM", self._strategy.run(from_first_replica), axis=None)


def _own_row(values: tf.Tensor) -> tf.Tensor:
    """[replicas, k], zero but for this replica's row, so that a sum over replicas gathers."""
    context = tf.distribute.get_replica_context()
    own = tf.equal(tf.range(context.num_replicas_in_sync), context.replica_id_in_sync_group)
    return tf.where(own[:, None], values[None], 0.0)
