"""Where a run begins: from its own checkpoint, a shorter run's, another model's, or nothing."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

from trainer import recipe
from trainer.common import files, progress
from trainer.common.errors import InputError
from trainer.data import TrainingData
from trainer.devices import cluster
from trainer.devices.strategy import Placement
from trainer.loop import checkpoints, warm_start
from trainer.loop.checkpoints import LATEST, LEVEL, Checkpoint, TrainState
from trainer.loop.saving import Saver
from trainer.networks import catalog, source
from trainer.networks.design import FIRST_SIZES
from trainer.settings import TrainSettings

_OWN_CODE = "train.network's code"
_BUDGETS = ("train.steps", "train.minutes")


@dataclass(frozen=True)
class InitOptions:
    """Says what a new run may start from, and which sizes and classes it should fit in with."""

    warm_start: str | None = None  # a checkpoint's file
    warm_start_title: str | None = None
    other_runs: Sequence[str] = ()  # folders, of which one may hold this run with a smaller budget
    preferred: Mapping[str, Any] = field(default_factory=dict)  # by setting, where it is `auto`
    reserved_labels: Collection[str] = ()  # classes with a number, but no training image


def model_labels(data: TrainingData, settings: TrainSettings) -> tuple[str, ...]:
    """Returns the classes that the model takes, which are none unless it is conditional."""
    if settings.conditional and not data.labels:
        raise InputError(
            "train.conditional is true, but the images have no labels. Put them in one folder "
            "per class, or list them in a manifest with a label column."
        )
    return data.labels if settings.conditional else ()


def run_identity(data: TrainingData, settings: TrainSettings) -> dict[str, Any]:
    """Returns the settings and data that define a run. Equal runs may resume each other."""
    identity = {f"train.{name}": value for name, value in settings.identity().items()} | {
        "data": data.fingerprint,
        "labels": list(model_labels(data, settings)),
        "split_rule": data.split_rule,
    }
    own_code = source.fingerprint(settings.network)
    return identity | ({_OWN_CODE: own_code} if own_code else {})


def as_first_released(identity: dict[str, Any]) -> list[dict[str, Any]]:
    """Returns the identities that the first release could have given this run.

    One has the classes in this order, and one as text sorts. Both have that release's default
    sizes. A later run that states those is another run with the same identity, so a match counts
    only with `TrainState.began_in_first_release`.
    """
    sizes = {f"train.{name}": size for name, size in FIRST_SIZES._asdict().items()}
    then = identity | {key: size for key, size in sizes.items() if identity[key] == "auto"}
    then.pop(_OWN_CODE, None)
    return [then, then | {"labels": sorted(then["labels"])}]


def first_state(
    data: TrainingData,
    settings: TrainSettings,
    placement: Placement,
    saver: Saver | None,
    options: InitOptions,
) -> Checkpoint:
    """Returns the checkpoint that the run starts from, which the chief sends to every worker.

    A run from scratch has no arrays, and a new one no events. Raises InputError if the folder holds
    another run.
    """
    identity = run_identity(data, settings)
    generation = catalog.generation(settings.network, settings.generation)
    state = Checkpoint(TrainState(identity, settings.penalty_weight, generation, {}), {})
    if saver:
        saved = saver.resume()
        if not saved or extends(identity, saved.position.identity):
            folders = saver.folder, *options.other_runs
            saved = _shared_state(identity, data, settings, placement.device, folders)
            saver.forget_previous()
        state = saved or _new(state.position, data, settings, placement, options)
    if cluster.membership().workers > 1:
        content = placement.from_chief(checkpoints.encode(state))
        state = checkpoints.decode(content, "from the chief")
    stored = state.position.identity
    if _OWN_CODE not in stored:  # it was written before that was recorded
        identity.pop(_OWN_CODE, None)
    is_released = state.position.began_in_first_release and stored in as_first_released(identity)
    if stored != identity and not is_released:
        changed = sorted(k for k in {*stored, *identity} if stored.get(k) != identity.get(k))
        raise InputError(
            f"{'This folder' if saver else 'The chief'} holds a run with another "
            f"{', '.join(changed)}. Train into a new folder, or restore the earlier settings and "
            "data to resume."
        )
    return state


def _new(
    position: TrainState,
    data: TrainingData,
    settings: TrainSettings,
    placement: Placement,
    options: InitOptions,
) -> Checkpoint:
    state, shape = Checkpoint(position, {}), data.train.shape
    position.chosen = dict(options.preferred)
    if path := options.warm_start:
        state = warm_start.state(path, options.warm_start_title or path, position, settings, shape)
    wanted = {k: value for k, value in position.chosen.items() if getattr(settings, k) == "auto"}
    own = settings.model_copy(update=wanted)
    plan = recipe.for_data(own, data, placement.device, position.generation, placement.replicas)
    position.chosen = plan.chosen
    return state


def extends(identity: dict[str, Any], shorter: dict[str, Any]) -> bool:
    """Returns whether `identity` is the run `shorter` with only a larger budget."""
    changed = {key for key in {*identity, *shorter} if identity.get(key) != shorter.get(key)}
    return any(changed == {key} and 0 < (shorter.get(key) or 0) < identity[key] for key in _BUDGETS)


def _shared_state(
    identity: dict[str, Any],
    data: TrainingData,
    settings: TrainSettings,
    device: str,
    folders: Sequence[str],
) -> Checkpoint | None:
    """Returns a shorter run's furthest checkpoint that its budget had not yet affected, or None.

    That run's sample grids are copied into the first of `folders`, which is this run's own.
    """

    def suits(position: TrainState) -> bool:
        """Returns whether this run, with its larger budget, would have come to that position."""
        if position.felt_budget or position.has_ended or not extends(identity, position.identity):
            return False
        budget = {key.removeprefix("train."): position.identity.get(key) for key in _BUDGETS}
        both = settings, settings.model_copy(update=budget)
        now, then = (recipe.for_data(one, data, device, position.generation).width for one in both)
        return now == then or bool(position.origin)  # a warm start keeps its width at any budget

    paths = [os.path.join(one, name) for one in folders for name in (LEVEL, LATEST)]
    positions = {path: checkpoints.peek(path) for path in paths}
    steps = {path: one.step for path, one in positions.items() if one and suits(one)}
    for path in sorted(steps, key=steps.__getitem__, reverse=True):
        try:
            state = checkpoints.load(path)
        except checkpoints.Damaged as error:
            progress.warn(f"{error} Training cannot go on from it.")
            continue
        state.position.identity = identity
        state.position.events[0]["settings"] = settings.model_dump(mode="json")
        _copy_grids(os.path.dirname(path), folders[0], state.position)
        return state
    return None


def _copy_grids(source: str, target: str, position: TrainState) -> None:
    for step in {event["step"] for event in position.events if event["event"] == "probe"}:
        name = f"samples/{step:08d}.png"
        if tf.io.gfile.exists(path := os.path.join(source, name)):
            with tf.io.gfile.GFile(path, "rb") as file:
                files.write_atomically(os.path.join(target, name), file.read())
