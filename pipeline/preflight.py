"""What can be found wrong before any work is done."""

import importlib.util
import os
import shutil

from rich.filesize import decimal

from components.evaluator.extractors import catalog
from components.ingest import holdout
from components.ingest.sources.find import find
from components.io import model_files, storage
from components.settings import DataSettings
from components.training.folders import checkpoint_at
from components.transform.split import require_enough
from pipeline.config import Config
from trainer import recipe
from trainer.common import progress
from trainer.common.errors import InputError, WganError
from trainer.settings import TrainSettings

_GLANCED_AT = 12  # images


def require_stack() -> None:
    """Raises WganError unless TFX is installed."""
    if importlib.util.find_spec("tfx") is None:
        raise WganError(
            "TFX is not installed. Install wgan-pipeline[older] or wgan-pipeline[newer], as "
            "docs/install.md describes."
        )


def nearest_existing(path: str) -> str:
    """Returns the absolute path if it exists, or else its nearest ancestor that does."""
    existing = os.path.abspath(path)
    while not os.path.exists(existing):
        existing = os.path.dirname(existing)
    return existing


def require_writable(path: str, setting: str) -> None:
    """Raises InputError, naming `setting`, if a local folder cannot be made or written to."""
    if storage.is_remote(path):
        return
    existing = nearest_existing(path)
    if not os.path.isdir(existing) or not os.access(existing, os.W_OK):
        raise InputError(f"{setting}: {existing} is not a folder that can be written to.")


def check_run(config: Config) -> str:
    """Checks a run's data and warm start, and returns the data's fingerprint."""
    data, sources = config.data, holdout.sources(config.data)
    counts = [source.count for source in sources if source.count is not None]
    if len(counts) == len(sources) and not data.is_tiled:
        share = round(counts[0] * data.held_out_share)
        require_enough(data, counts[0] - share, share + sum(counts[1:]))
    if config.train.warm_start_path:
        checkpoint_at(config.train.warm_start_path)
    return holdout.fingerprint(sources)


def require_room_for_tiles(data: DataSettings, folder: str) -> None:
    """Estimates from a few images the disk that tiles will take, and raises if it is not free."""
    if not data.is_tiled or storage.is_remote(folder):
        return
    from components.ingest.glance import glance  # it loads Pillow

    needed = 0.0
    for source in holdout.sources(data):
        rows = glance(source, data, _GLANCED_AT)
        sizes = [row.width * row.height * (1 if row.colourfulness == 0 else 3) for row in rows]
        # Once as they are decoded, and once in the shards.
        needed += 2 * sum(sizes) / max(1, len(rows)) * (source.count or 0)
    free = shutil.disk_usage(nearest_existing(folder)).free
    said = f"Tiles will take about {decimal(round(needed))} of scratch disk"
    if needed > free:
        raise InputError(
            f"{said}, and {nearest_existing(folder)} has {decimal(free)} free. Choose another "
            "--workdir, or use fewer or smaller images."
        )
    if needed:
        progress.tell(f"{said}.")


def require_networks(train: TrainSettings) -> None:
    """Checks that the networks' code imports, and fetches any weights that they are set to use.

    It loads TensorFlow.
    """
    from trainer import pair
    from trainer.networks import features

    pair.find_builder(train.network)
    # Under `auto` a warm start may need none, so the trainer fetches them before its first step.
    if train.features != "auto" and (backbone := recipe.backbone_for(train)):
        features.weights(backbone.repository)


def settled(config: Config) -> Config:
    """Returns the config with its extractor chosen, after checking its networks.

    It loads TensorFlow.
    """
    require_networks(config.train)
    gate = config.gate
    if catalog.uses_extractor(gate):
        gate = gate.model_copy(update={"extractor": catalog.settle(gate).name})
    if gate.grades:  # otherwise only classes need it, and the data may have none
        catalog.dinov2()
    return config.model_copy(update={"gate": gate})


def check_candidate(path: str) -> None:
    """Raises InputError unless `path` is a model that can be run, or a source of images."""
    if model_files.is_runnable(path):
        return
    model_files.refuse_unexported(path)
    find(path)
