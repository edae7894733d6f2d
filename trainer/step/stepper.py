"""Runs the step on every replica, many times per call, without returning to the host."""

import functools
import weakref
from typing import Any

import numpy as np
import tensorflow as tf

from trainer.data import TrainingData
from trainer.devices.strategy import Placement
from trainer.step.batches import Batch, replica_batches
from trainer.step.model import Gan
from trainer.step.replica import Step, StepMetrics


class Stepper:
    """Feeds batches to every replica, and runs many training steps in one call."""

    def __init__(self, gan: Gan, data: TrainingData, placement: Placement) -> None:
        self._gan = gan
        self._data = data
        self._strategy = placement.strategy
        self._replicas = placement.replicas
        self._is_one_cpu = (placement.device, placement.replicas) == ("cpu", 1)
        self._step = Step(gan)
        with self._strategy.scope():  # each replica adds up its own figures, on its own device
            self._totals = tf.Variable(
                tf.zeros(len(StepMetrics._fields)),
                trainable=False,
                synchronization=tf.VariableSynchronization.ON_READ,
                aggregation=tf.VariableAggregation.SUM,
            )
        # No cycle, so that the iterator and its window of images are freed when training ends.
        own = weakref.proxy(self)

        # Not lambdas, since a TPU's graph takes its scopes' names from these.
        def many_steps(batches: tf.distribute.DistributedIterator, steps: tf.Tensor) -> tf.Tensor:
            return own._steps(batches, steps)

        def largest_difference() -> tf.Tensor:
            return own._largest_difference()

        self._run = placement.function(many_steps)
        self._compare = placement.function(largest_difference)

    def seek(self, step: int) -> None:
        batches = functools.partial(replica_batches, self._data, self._gan.recipe, step)
        if self._is_one_cpu:
            # A distributed iterator's tuning thread cannot be turned off. It can miss its
            # cancellation, and then stalls the process for up to a minute when it is freed.
            self._batches = iter(batches(tf.distribute.InputContext()))
        else:
            self._batches = iter(self._strategy.distribute_datasets_from_function(batches))

    def run(self, steps: int) -> np.ndarray:
        """Trains for `steps`, and returns each replica's mean StepMetrics, [replicas, figures]."""
        return self._run(self._batches, tf.constant(steps)).numpy() / max(steps, 1)

    def weight_difference(self) -> float:
        """Returns the largest difference between any replica's weights and the first one's."""
        return float(np.max(self._compare())) if self._replicas > 1 else 0.0

    def traces(self) -> list[Any]:
        """Returns the concrete functions that the devices are given, without running them."""
        many_steps = self._run.get_concrete_function(self._batches, tf.constant(0))
        return [many_steps, self._compare.get_concrete_function()]

    def _replica_step(self, batch: Batch) -> None:
        self._totals.assign_add(tf.stack(self._step(batch)))

    def _take_totals(self) -> tf.Tensor:
        row = _own_row(self._totals.read_value())
        self._totals.assign(tf.zeros(self._totals.shape))
        return row

    def _steps(self, batches: tf.distribute.DistributedIterator, steps: tf.Tensor) -> tf.Tensor:
        def one_step(done: tf.Tensor) -> list[tf.Tensor]:
            self._strategy.run(self._replica_step, (next(batches),))
            return [done + 1]

        # The loop stays outside `run`: a merge_call cannot cross a loop's boundary.
        tf.while_loop(lambda done: done < steps, one_step, [0], parallel_iterations=1)
        return self._strategy.reduce("SUM", self._strategy.run(self._take_totals), axis=None)

    def _largest_difference(self) -> tf.Tensor:
        networks = self._gan.networks

        def from_first_replica() -> tf.Tensor:
            context = tf.distribute.get_replica_context()
            weights = [
                *networks.weights("generator").values(),
                *networks.weights("critic").values(),
            ]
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
