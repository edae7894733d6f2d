"""An accelerator's sizes beside a CPU's, both trained on a CPU until they have seen as many images.

python -m benchmarks.accelerator_sizes DATA IMAGES cpu|gpu [SETTING=VALUE ...]
"""

import sys
from typing import Any

import yaml

from benchmarks.common import print_row
from benchmarks.photos.ruler import Ruler
from benchmarks.zoo_keeper import keeper_of
from components.io import model_folder, storage
from components.training.run import training_data
from trainer import recipe
from trainer.common import progress
from trainer.common.hashes import digest
from trainer.record import Record
from trainer.settings import TrainSettings


def main(data: str, images: str, device: str, *changes: str) -> None:
    progress.LOGGER.disabled = True
    keeper, pairs = keeper_of(data), (one.split("=", 1) for one in changes)
    settings = TrainSettings(**{key: yaml.safe_load(value) for key, value in pairs})
    plan = recipe.for_data(settings, training_data(keeper.dataset), device)
    chosen: dict[str, Any] = {k: v for k, v in plan.chosen.items() if hasattr(settings, k)}
    chosen["steps"] = int(images) // plan.batch_size
    model = keeper.train(f"sizes-{digest(chosen)}", **chosen)
    record = Record.decode(storage.read(f"{model}/{model_folder.RECORD}"))
    sizes = plan.batch_size, plan.width, plan.generator_rate, len(record.interventions)
    print_row([*sizes, f"{record.end['seconds']:.0f}", f"{Ruler(keeper).excess(model):,.0f}"])


if __name__ == "__main__":
    main(*sys.argv[1:])
