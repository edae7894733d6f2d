"""python -m benchmarks.on_jax DATA [--seconds N] [--python JAX_PYTHON] [SETTING=VALUE ...]

DATA is named as in zoo_keeper.keeper_of. Where JAX is on another machine, give `--python ''`: it
then prints the command to run there, and scores the weights when it is called again.
"""

import argparse
import shlex
import subprocess

import yaml

from benchmarks.common import JAX_PYTHON
from benchmarks.on_jax import bundle
from benchmarks.photos.ruler import Ruler
from benchmarks.zoo_keeper import keeper_of
from components.training.run import training_data
from trainer.common.hashes import digest
from trainer.settings import TrainSettings


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("data")
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--seconds", default="540")
    parser.add_argument("--python", default=JAX_PYTHON)
    given = parser.parse_intermixed_args()
    stated = dict(one.split("=", 1) for one in given.settings)
    settings = TrainSettings(**{key: yaml.safe_load(value) for key, value in stated.items()})

    keeper = keeper_of(given.data)
    data, folder = training_data(keeper.dataset), keeper.folder / "jax" / digest(stated)
    packed, weights = folder / "bundle.npz", folder / f"weights-{given.seconds}s.npz"
    if not weights.exists():
        folder.mkdir(parents=True, exist_ok=True)
        bundle.pack(data, settings, packed)
        command = ["-m", "benchmarks.on_jax.train", str(packed), str(weights), given.seconds]
        if not given.python:
            print(shlex.join(["python", *command]))
            return
        subprocess.run([given.python, *command], check=True)
    bundle.unpack(data, settings, packed, weights, model := folder / "model")
    print(f"{model} has an excess of {Ruler(keeper).excess(str(model)):,.0f}.")


if __name__ == "__main__":
    main()
