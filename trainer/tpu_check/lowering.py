"""One replica's training step as an XLA program, with the sum of gradients over replicas in it."""

from typing import NamedTuple

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_all_reduce

from trainer import pair, recipe
from trainer.data import TrainingData
from trainer.loop.resume import model_labels
from trainer.networks import features
from trainer.step.batches import replica_batches
from trainer.step.model import Gan
from trainer.step.muon import GradientsAndVariables
from trainer.step.replica import Step


class Lowered(NamedTuple):
    """Holds one replica's step as an XLA program, with the state that it reads."""

    gan: Gan
    hlo: bytes  # a serialized module
    state: list[tf.Tensor]  # mostly handles; its parameters are a Batch's fields, and then these


def lower(data: TrainingData, plan: recipe.Recipe, replicas: int) -> Lowered:
    """Lowers one replica's training step to HLO, with the gradients' sum over replicas in it.

    Only a TPU's runtime can take TPUStrategy's program on to XLA, so the optimizers are handed
    XLA's all-reduce directly, where the strategy would put its own.
    """

    def sum_over_replicas(pairs: GradientsAndVariables) -> GradientsAndVariables:
        group = [list(range(replicas))]
        return [(xla_all_reduce(g, group, "Add", "CrossReplica"), v) for g, v in pairs]

    classes = len(model_labels(data, plan.settings))
    backbone = features.measured_on(data, plan.backbone) if plan.backbone else None
    networks = pair.from_recipe(plan, data.train.shape, classes, plan.precision, backbone)
    gan = Gan(networks, plan, sum_over_replicas if replicas > 1 else None)
    context = tf.distribute.InputContext(num_replicas_in_sync=replicas)
    batch = next(iter(replica_batches(data, plan, 0, context)))
    step = tf.function(Step(gan).__call__, jit_compile=True, autograph=False)
    hlo = step.experimental_get_compiler_ir(batch)(stage="hlo_serialized")
    return Lowered(gan, hlo, step.get_concrete_function(batch).captured_inputs)
