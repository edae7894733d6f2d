"""Steps and scored images a second, for our code and, in its own environment, for PyTorch's."""

import json
import subprocess
import sys
from typing import Any

import numpy as np
import safetensors.numpy

from benchmarks.common import PEERS_PYTHON, WORK
from benchmarks.speed.pace import per_second
from benchmarks.speed.training import PLAIN
from components.evaluator.extractors.catalog import KINDS
from components.evaluator.extractors.extractor import Extractor
from trainer import pair, recipe
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.networks.catalog import FIRST_SIZES
from trainer.settings import TrainSettings
from trainer.step.model import Gan
from trainer.step.stepper import Stepper

_STEPS_PER_CALL, _IMAGES_PER_CALL = 5, 32


def _pytorch(*arguments: object) -> dict[str, Any]:
    command = [PEERS_PYTHON, "-m", "benchmarks.speed.pytorch", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def _our_steps(shape: tuple[int, int, int], settings: TrainSettings) -> dict[str, Any]:
    images = np.random.default_rng(0).integers(0, 256, (500, *shape), np.uint8)
    placement = strategy.place(settings)
    plan = recipe.choose(settings, shape, recipe.SMALL_DATA_SET, "cpu")
    with placement.strategy.scope():
        gan = Gan(pair.from_recipe(plan, shape, 0, plan.precision), plan)
    stepper = Stepper(gan, TrainingData.from_arrays(images), placement)
    stepper.seek(0)
    return {
        "rate": per_second(lambda: stepper.run(_STEPS_PER_CALL), _STEPS_PER_CALL),
        "weights": gan.networks.generator.count_params() + gan.networks.critic.count_params(),
    }


def steps(side: int, channels: int) -> dict[str, float]:
    """`plain` does just what the peer does; `defaults` has the first generation's whole recipe."""
    shape, usual = (side, side, channels), TrainSettings(generation=1)
    plain, defaults = (_our_steps(shape, one) for one in (TrainSettings(**PLAIN), usual))
    batch, width, latent = FIRST_SIZES
    peer = _pytorch("steps", side, channels, width, latent, batch)
    if peer["weights"] != plain["weights"]:
        sys.exit("The networks in benchmarks/speed/pytorch.py are no longer the built-in ones.")
    return {"peer": peer["rate"], "plain": plain["rate"], "defaults": defaults["rate"]}


def scoring(name: str) -> dict[str, float]:
    """Both sides start from 28 px bytes, and use the same seeded weights."""
    path, kind = WORK / "speed/weights.safetensors", KINDS[name]
    rates = {"peer": _pytorch("scoring", kind.repository.split("/")[1], kind.side, path)["rate"]}
    images = np.random.default_rng(0).integers(0, 256, (_IMAGES_PER_CALL, 28, 28, 1), np.uint8)
    for precision in ("float32", "bfloat16"):
        features = Extractor(name, safetensors.numpy.load_file(path), precision=precision)
        rates[precision] = per_second(lambda f=features: f(images), len(images))
    path.unlink()
    return rates
