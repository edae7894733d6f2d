"""Refuses a run that cannot fit in memory, by naming the setting to lower."""

import contextlib
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil
import tensorflow as tf

from trainer.common.errors import InputError
from trainer.devices import cluster
from trainer.devices.strategy import Placement
from trainer.pair import Networks
from trainer.recipe import Recipe
from trainer.settings import TrainSettings
from trainer.step.batches import STEPS_AHEAD

# Both factors are on the low side, so that no run is refused that would have fitted.
_BYTES_PER_WEIGHT = 40  # with its gradient, slots and average, and their snapshots
_BYTES_PER_VALUE = 1.5  # of a forward pass, many of whose values are never held at once
_ODD_BATCH = 7  # tells the values that grow with the batch from those that do not
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def capacity() -> int:
    """Returns the machine's memory in bytes, or its container's limit if that is less."""
    limits = [Path(path).read_text().strip() for path in _CONTAINER_LIMITS if Path(path).exists()]
    return min([psutil.virtual_memory().total, *(int(one) for one in limits if one.isdigit())])


@contextlib.contextmanager
def weights_counted(recipe: Recipe) -> Iterator[None]:
    """Counts weights as they are created, and raises InputError once they outgrow memory."""
    weights, most = 0, capacity()

    def count(create: Callable[..., tf.Variable], **arguments: Any) -> tf.Variable:
        nonlocal weights
        weights += math.prod(arguments.get("shape") or ())
        if weights * _BYTES_PER_WEIGHT > most:
            raise InputError(
                f"train.width ({recipe.width}) gives over {weights:,} weights, too many to train "
                f"in this machine's {most / 1e9:.1f} GB. Lower it, or data.size."
            )
        return create(**arguments)

    with tf.variable_creator_scope(count):
        yield


def require_room(networks: Networks, recipe: Recipe, placement: Placement) -> None:
    """Raises InputError if training at this batch size would not fit in the host's memory.

    An accelerator's own memory is for `wgan tpu-check` to measure.
    """
    spec, batch_size = networks.spec, recipe.batch_size
    each = (math.prod(spec.image_shape) + 4 * spec.latent_size) * recipe.critic_steps * STEPS_AHEAD
    if placement.device == "cpu" or placement.is_rehearsal:
        each += round(_BYTES_PER_VALUE * _values_per_example(networks))
    fixed = _BYTES_PER_WEIGHT * (networks.generator.count_params() + networks.critic.count_params())
    workers, most = cluster.membership().workers, capacity()
    if (needed := fixed + each * batch_size / workers) > most:
        fits = 2 ** int(math.log2(max(2, workers * (most - fixed) / each / 2)))
        raise InputError(
            f"train.batch_size ({batch_size}) needs at least {needed / 1e9:.1f} GB at this image "
            f"size and train.width, and this machine has {most / 1e9:.1f} GB. Try {fits} or less."
        )


def _values_per_example(networks: Networks) -> int:
    def forward() -> tf.Tensor:
        latents, labels = (
            tf.zeros([_ODD_BATCH, networks.spec.latent_size]),
            tf.zeros(_ODD_BATCH, "int32"),
        )
        fake = networks.generate(latents, labels, training=False)
        return networks.scores(networks.views(fake), labels)

    graph = tf.function(forward, autograph=False).get_concrete_function().graph
    shapes = (output.shape for op in graph.get_operations() for output in op.outputs)
    return sum(s[1:].num_elements() or 0 for s in shapes if s.rank and s[0] == _ODD_BATCH)


@contextlib.contextmanager
def naming_the_settings(settings: TrainSettings) -> Iterator[None]:
    """Turns TensorFlow's out-of-memory error into one that names the settings to lower."""
    try:
        yield
    except tf.errors.ResourceExhaustedError as error:
        if "OOM" not in error.message and "memory" not in error.message:  # a full disk is one too
            raise
        raise InputError(
            f"Training ran out of memory. Lower train.batch_size ({settings.batch_size}), "
            f"train.width ({settings.width}) or data.size."
        ) from error
