"""Everything that training changes, in one object."""

import contextlib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from tf_keras.optimizers import legacy as optimizers  # these use the fused update kernels

from trainer.common.errors import InputError
from trainer.pair import FIXED, Networks
from trainer.recipe import Recipe
from trainer.step.muon import GradientsAndVariables, Muon

Aggregator = Callable[[GradientsAndVariables], GradientsAndVariables]
Arrays = dict[str, np.ndarray]

_BETAS = {"beta_1": 0.0, "beta_2": 0.9}


def _optimizer(recipe: Recipe, rate: tf.Variable, aggregator: Aggregator | None) -> Any:
    on_cpu = recipe.device == "cpu"
    kind, arguments = {
        "orthogonal": (Muon, _BETAS | {"exact_products": on_cpu, "xla": recipe.jit_compile}),
        "adam": (optimizers.Adam, _BETAS),
        "rmsprop": (optimizers.RMSprop, {}),
        "sgd": (optimizers.SGD, {}),
    }[recipe.optimizer]
    return kind(rate, gradient_aggregator=aggregator, **arguments)


class Gan:
    """Holds all that training changes: the networks, their optimizers and the averaged generator.

    Create it in the strategy's scope. `aggregator` replaces the strategy's own sum of gradients
    over replicas.
    """

    def __init__(
        self, networks: Networks, recipe: Recipe, aggregator: Aggregator | None = None
    ) -> None:
        self.networks = networks
        self.recipe = recipe
        self.ema = [
            tf.Variable(tf.convert_to_tensor(weight), trainable=False)
            for weight in networks.generator.trainable_weights
        ]
        # The host sets these five between calls.
        self.generator_rate = tf.Variable(recipe.generator_rate, False, dtype=tf.float32)
        self.critic_rate = tf.Variable(recipe.critic_rate, False, dtype=tf.float32)
        self.penalty_weight = tf.Variable(recipe.settings.penalty_weight, False, dtype=tf.float32)
        self.ema_rate = tf.Variable(1.0, False)
        self.paired_share = tf.Variable(1.0, False)

        self.generator_optimizer = _optimizer(recipe, self.generator_rate, aggregator)
        self.critic_optimizer = _optimizer(recipe, self.critic_rate, aggregator)

        averaged = zip(networks.weights("generator"), self.ema, strict=True)
        self.variables = {f"average/{name}": weight for name, weight in averaged}
        for group, optimizer in (
            ("generator", self.generator_optimizer),
            ("critic", self.critic_optimizer),
        ):
            trained = networks.weights(group)
            optimizer._create_slots(list(trained.values()))  # now, for a checkpoint to fill
            self.variables[f"{group}_updates"] = optimizer.iterations
            for name, weight in trained.items():
                self.variables[f"{group}/{name}"] = weight
                for slot in optimizer.get_slot_names():
                    with contextlib.suppress(KeyError):  # not every weight has every slot
                        self.variables[f"{group}_{slot}/{name}"] = optimizer.get_slot(weight, slot)
        for group in FIXED:
            self.variables |= {f"{group}/{k}": v for k, v in networks.weights(group).items()}

    def read(self) -> Arrays:
        return {name: np.asarray(variable.numpy()) for name, variable in self.variables.items()}

    def write(self, arrays: Mapping[str, np.ndarray]) -> None:
        for name, variable in self.variables.items():
            if name not in arrays or arrays[name].shape != variable.shape:
                raise InputError(
                    f"train.network has changed since its checkpoint was written: {name} does not "
                    "fit. Restore it, or rename its function to train afresh."
                )
            variable.assign(arrays[name])
