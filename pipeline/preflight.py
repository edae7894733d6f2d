"""What can be found wrong before any work is done."""

import importlib.util
import os

from components.evaluator.extractors import catalog
from components.ingest.sources.base import Source
from components.ingest.sources.find import find
from components.io import model_files, storage
from components.training.folders import checkpoint_at
from components.transform.split import require_enough
from pipeline.config import Config
from trainer import recipe
from trainer.common.errors import InputError, WganError
from trainer.settings import TrainSettings


def require_stack() -> None:
    if importlib.util.find_spec("tfx") is None:
        raise WganError(
            "TFX is not installed. Install wgan-pipeline[older] or wgan-pipeline[newer], as "
            "docs/install.md describes."
        )


def nearest_existing(path: str) -> str:
    existing = os.path.abspath(path)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    return existing


def require_writable(path: str, setting: str) -> None:
    if storage.is_remote(path):
        return
    existing = nearest_existing(path)
    if not os.path.isdir(existing) or not os.access(existing, os.W_OK):
        raise InputError(f"{setting}: {existing} is not a folder that can be written to.")


def check_run(config: Config) -> Source:
    source = find(config.data.path, config.data.exclude)
    if source.count is not None:
        held_out = round(source.count * config.data.holdout)
        require_enough(config.data, source.count - held_out, held_out)
    if config.train.warm_start_path:
        checkpoint_at(config.train.warm_start_path)
    if config.serving.path:
        require_writable(config.serving.path, "serving.path")
    return source


def require_networks(train: TrainSettings) -> None:
    """Their code, and the weights that they need. It loads TensorFlow."""
    from trainer import pair
    from trainer.networks import features

    pair.find_builder(train.network)
    if backbone := recipe.possible_backbone(train):
        features.weights(backbone.repository)


def settled(config: Config) -> Config:
    """With its networks found and its extractor chosen. It loads TensorFlow."""

    require_networks(config.train)
    if recipe.possible_backbone(config.train) and "second_opinion" not in config.gate.skip:
        catalog.second_opinion()
    gate = config.gate.model_copy(update={"extractor": catalog.settle(config.gate).name})
    return config.model_copy(update={"gate": gate})


def check_candidate(path: str) -> None:
    if model_files.is_runnable(path):
        return
    model_files.refuse_unexported(path)
    find(path)
