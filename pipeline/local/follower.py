"""`wgan run` on a worker other than the chief: it reads the same data, and only helps to train."""

import contextlib

from components.registry.folder import ServingFolder
from components.served_model.snapshot import Served
from components.training import history
from components.training.run import training_data
from pipeline.config import Config
from pipeline.local.preparation import prepare
from trainer import loop, progress
from trainer.devices import strategy


def run(config: Config, serving: ServingFolder, folder: str) -> None:
    strategy.place(config.train)
    version = serving.served()
    served = Served(serving.version_path(version), version) if version else None
    dataset, _ = history.plan(prepare(config.data, config.beam, folder), config.train, served)
    data = training_data(dataset, served)
    with contextlib.suppress(loop.TrainingFailed):  # the chief reports it
        loop.train(data, config.train, folder)
    progress.finish("Train", "done; the chief gates and pushes the model")
