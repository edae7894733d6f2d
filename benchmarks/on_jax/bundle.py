"""The half that needs TensorFlow: it packs the step for JAX, and exports what comes back."""

import dataclasses
import itertools
import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla.service import hlo_pb2

from trainer import pair, recipe
from trainer.data import TrainingData
from trainer.export import export
from trainer.recipe import Recipe
from trainer.settings import TrainSettings
from trainer.step.batches import Batch, replica_batches
from trainer.step.replica import Step, StepMetrics
from trainer.tpu_check.lowering import lower

_REPLAYED_STEPS = 2  # later ones would differ by rounding, which training magnifies
_KNOBS = ("generator_rate", "critic_rate", "ema_rate", "penalty_weight", "paired_share")


def _plan(data: TrainingData, settings: TrainSettings) -> Recipe:
    return recipe.for_data(settings, data, "gpu")


def pack(data: TrainingData, settings: TrainSettings, path: Path) -> None:
    """With the first steps as TensorFlow's own kernels take them, for JAX to be checked against."""
    plan = _plan(data, settings)
    gan, hlo, state = lower(data, plan, replicas=1)
    if encoder := gan.networks.encoder:
        gan.networks.fit_codes(data, keep_encoder=False)
    named = gan.variables | {name: getattr(gan, name) for name in _KNOBS}
    names = {id(variable.handle): name for name, variable in named.items()}
    module = hlo_pb2.HloModuleProto.FromString(hlo)
    facts = {
        "state": [names.get(id(one), "") for one in state],
        "metrics": StepMetrics._fields,
        # For each result that is new state, the parameter that it replaces.
        "updates": [
            (one.output_shape_index[0], one.parameter_number - len(Batch._fields))
            for one in module.input_output_alias.entries
        ],
        "penalty_every": min(settings.penalty_every, plan.batch_size),
        "decay": settings.decay,
        "pairing": plan.facts["pairing"],
        "explained": float(encoder.explained) if encoder else None,
    }
    images, labels = data.some(data.train, sum(data.train.counts))
    arrays = {"hlo": np.frombuffer(hlo, np.uint8), "images": images, "labels": labels}
    # The step never changes the prior, and does not read all of it.
    arrays |= {f"prior/{name}": one.numpy() for name, one in gan.networks.weights("prior").items()}
    for place, one in enumerate(state):
        if one.dtype == tf.resource:  # those without a name are the optimizers' constants
            dtype = named[names[id(one)]].dtype if id(one) in names else tf.float32
            one = tf.raw_ops.ReadVariableOp(resource=one, dtype=dtype)
        arrays[f"state/{place}"] = one.numpy()

    gan.recipe = dataclasses.replace(plan, xla=False)
    step = tf.function(Step(gan).__call__, autograph=False)
    batches = replica_batches(data, plan, 0, tf.distribute.InputContext())
    first = list(itertools.islice(batches, _REPLAYED_STEPS))
    losses = [np.array(step(batch)) for batch in first]
    arrays |= {f"batches/{n}": np.stack(one) for n, one in enumerate(zip(*first, strict=True))}
    np.savez_compressed(path, facts=json.dumps(facts), expected=np.stack(losses), **arrays)


def unpack(
    data: TrainingData, settings: TrainSettings, packed: Path, weights: Path, model: Path
) -> None:
    labels = data.labels if settings.conditional else ()
    networks = pair.from_recipe(_plan(data, settings), data.train.shape, len(labels), "float32")
    with np.load(packed) as fitted, np.load(weights) as trained:
        for name, weight in networks.weights("generator").items():
            weight.assign(trained[f"average/{name}"])
        for name, weight in networks.weights("prior").items():
            weight.assign(fitted[f"prior/{name}"])
    export(networks, labels, str(model))
