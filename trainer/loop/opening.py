"""Where a run begins: from its own checkpoint, from another run's, or from nothing."""

from typing import Any

from trainer.data import TrainingData
from trainer.devices import cluster
from trainer.devices.strategy import Placement
from trainer.errors import InputError
from trainer.loop import checkpoints
from trainer.loop.checkpoints import Checkpoint, Position
from trainer.networks import catalog
from trainer.settings import TrainSettings
from trainer.step.model import Arrays

_OR_AFRESH = "or set train.warm_start=false for one run."


def model_labels(data: TrainingData, settings: TrainSettings) -> tuple[str, ...]:
    if settings.conditional and not data.labels:
        raise InputError(
            "train.conditional is true, but the images have no labels. Put them in one folder "
            "per class, or list them in a manifest with a label column."
        )
    return data.labels if settings.conditional else ()


def run_identity(data: TrainingData, settings: TrainSettings) -> dict[str, Any]:
    """Two runs are the same run, and one may resume the other, when this is equal."""
    return {f"train.{name}": value for name, value in settings.identity().items()} | {
        "data": data.fingerprint,
        "labels": list(model_labels(data, settings)),
        "split_rule": data.split_rule,
    }


def first_state(
    data: TrainingData,
    settings: TrainSettings,
    placement: Placement,
    saved: Checkpoint | None,
    warm_start: str | None,
) -> Checkpoint:
    """The chief's, on every worker. A run from nothing has no arrays, and a new one no events."""
    identity = run_identity(data, settings)
    position = Position(identity, settings.penalty_weight, catalog.newest(settings.network), {})
    state = saved or Checkpoint(position, {})
    if warm_start and placement.is_chief and not saved:
        state = _warm(warm_start, position)
    if cluster.membership().workers > 1:
        content = placement.from_chief(checkpoints.encode(state))
        state = checkpoints.decode(content, "from the chief")
    stored = state.position.identity
    if changed := sorted(k for k in {*stored, *identity} if stored.get(k) != identity.get(k)):
        whose = "This folder's checkpoint" if saved else "The chief's state"
        raise InputError(
            f"{whose} belongs to a run with another {', '.join(changed)}. "
            "Train into a new folder, or restore the earlier settings and data to resume."
        )
    return state


def _warm(path: str, position: Position) -> Checkpoint:
    try:
        earlier = checkpoints.load(path)
    except checkpoints.Damaged as error:
        raise InputError(f"train.warm_start: {error} Restore it, {_OR_AFRESH}") from error
    then, now = earlier.position.identity, position.identity
    if then["split_rule"] != now["split_rule"]:
        raise InputError(
            f"train.warm_start: the earlier model's images were split by '{then['split_rule']}' "
            f"and these by '{now['split_rule']}', so it may have trained on images that are now "
            f"held out. Restore data.holdout, {_OR_AFRESH}"
        )
    if then["train.network"] == now["train.network"]:
        position.generation = earlier.position.generation
    position.new_labels = len(now["labels"]) - len(then["labels"])
    return Checkpoint(position, earlier.arrays)


def warm_arrays(earlier: Arrays, fresh: Arrays, new_labels: int) -> Arrays:
    """`fresh`, overwritten with an earlier run's state. Rows for new labels stay fresh."""
    for name, array in fresh.items():
        old = earlier.get(name)
        if old is not None and old.shape == array.shape:
            array[...] = old
        elif (
            old is not None and old.ndim and array.shape == (len(old) + new_labels, *old.shape[1:])
        ):
            array[: len(old)] = old
        else:
            raise InputError(
                "train.warm_start: the earlier model has other networks, another image size or "
                f"another optimizer. Restore those settings, {_OR_AFRESH}"
            )
    return fresh
