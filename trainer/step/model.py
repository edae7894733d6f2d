"""Everything that training changes, in one object."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras.optimizers import legacy as optimizers  # these use the fused update kernels

from trainer.networks.pair import Networks
from trainer.recipe import Recipe
from trainer.step.orthogonal import GradientsAndVariables, Orthogonal

Aggregator = Callable[[GradientsAndVariables], GradientsAndVariables]
Arrays = dict[str, np.ndarray]

_BETAS = {"beta_1": 0.0, "beta_2": 0.9}


def _optimizer(recipe: Recipe, rate: tf.Variable, aggregator: Aggregator | None) -> Any:
    on_cpu = recipe.device == "cpu"
    kind, arguments = {
        "orthogonal": (Orthogonal, _BETAS | {"exact_products": on_cpu, "xla": recipe.jit_compile}),
        "adam": (optimizers.Adam, _BETAS),
        "rmsprop": (optimizers.RMSprop, {}),
        "sgd": (optimizers.SGD, {}),
    }[recipe.optimizer]
    return kind(rate, gradient_aggregator=aggregator, **arguments)


class Gan:
    """Create it in the strategy's scope.

    `aggregator` replaces the strategy's own sum of gradients over replicas.
    """

    def __init__(
        self, networks: Networks, recipe: Recipe, aggregator: Aggregator | None = None
    ) -> None:
        self.networks = networks
        self.recipe = recipe
        self.average = [
            tf.Variable(tf.convert_to_tensor(weight), trainable=False)
            for weight in networks.generator.trainable_weights
        ]
        # The host sets these four between calls.
        self.generator_rate = tf.Variable(recipe.generator_rate, False, dtype=tf.float32)
        self.critic_rate = tf.Variable(recipe.critic_rate, False, dtype=tf.float32)
        self.penalty_weight = tf.Variable(recipe.settings.penalty_weight, False, dtype=tf.float32)
        self.average_rate = tf.Variable(1.0, False)

        self.generator_optimizer = _optimizer(recipe, self.generator_rate, aggregator)
        self.critic_optimizer = _optimizer(recipe, self.critic_rate, aggregator)

        self.variables = {f"average/{i}": weight for i, weight in enumerate(self.average)}
        for name, network, optimizer in (
            ("generator", networks.generator, self.generator_optimizer),
            ("critic", networks.critic, self.critic_optimizer),
        ):
            self.variables[f"{name}_updates"] = optimizer.iterations
            optimizer._create_slots(network.trainable_weights)  # now, for a checkpoint to fill
            for i, weight in enumerate(network.trainable_weights):
                self.variables[f"{name}/{i}"] = weight
                for slot in optimizer.get_slot_names():
                    with contextlib.suppress(KeyError):  # not every weight has every slot
                        self.variables[f"{name}_{slot}/{i}"] = optimizer.get_slot(weight, slot)
            for i, weight in enumerate(network.non_trainable_weights):
                self.variables[f"{name}_fixed/{i}"] = weight

    def read(self) -> Arrays:
        return {name: np.asarray(variable.numpy()) for name, variable in self.variables.items()}

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, variable in self.variables.items():
            variable.assign(arrays[name])
