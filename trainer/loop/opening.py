"""Where a run begins: from its own checkpoint, from another run's, or from nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from trainer.data import TrainingData
from trainer.devices import cluster
from trainer.devices.strategy import Placement
from trainer.errors import InputError
from trainer.loop import checkpoints, longer, warm_start
from trainer.loop.checkpoints import Checkpoint, Position
from trainer.loop.saving import Saver
from trainer.networks import catalog, source
from trainer.recipe import choose
from trainer.settings import TrainSettings

_OWN_CODE = "train.network's code"


@dataclass(frozen=True)
class Surroundings:
    """What a new run may start from, and should fit in with."""

    warm_start: str | None = None  # a checkpoint's file
    warm_start_title: str | None = None
    other_runs: Sequence[str] = ()  # folders, of which one may hold this run with a smaller budget
    preferred: Mapping[str, Any] = field(default_factory=dict)  # by setting, where it is `auto`
    reserved_labels: Collection[str] = ()  # classes with a number, but no training image


def model_labels(data: TrainingData, settings: TrainSettings) -> tuple[str, ...]:
    if settings.conditional and not data.labels:
        raise InputError(
            "train.conditional is true, but the images have no labels. Put them in one folder "
            "per class, or list them in a manifest with a label column."
        )
    return data.labels if settings.conditional else ()


def run_identity(data: TrainingData, settings: TrainSettings) -> dict[str, Any]:
    """Two runs are the same run, and one may resume the other, when this is equal."""
    identity = {f"train.{name}": value for name, value in settings.identity().items()} | {
        "data": data.fingerprint,
        "labels": list(model_labels(data, settings)),
        "split_rule": data.split_rule,
    }
    own_code = source.fingerprint(settings.network)
    return identity | ({_OWN_CODE: own_code} if own_code else {})


def as_first_released(identity: dict[str, Any]) -> list[dict[str, Any]]:
    """What the first release called this run: with its classes in this order, or as text sorts.

    These sizes were its defaults. A later run that states them is another run with the same
    identity, so a match counts only with `Position.began_in_first_release`.
    """
    sizes = {f"train.{name}": size for name, size in catalog.FIRST_SIZES._asdict().items()}
    then = identity | {key: size for key, size in sizes.items() if identity[key] == "auto"}
    then.pop(_OWN_CODE, None)
    return [then, then | {"labels": sorted(then["labels"])}]


def first_state(
    data: TrainingData,
    settings: TrainSettings,
    placement: Placement,
    saver: Saver | None,
    around: Surroundings,
) -> Checkpoint:
    """The chief's, on every worker. A run from nothing has no arrays, and a new one no events."""
    identity = run_identity(data, settings)
    generation = catalog.generation(settings.network, settings.generation)
    state = Checkpoint(Position(identity, settings.penalty_weight, generation, {}), {})
    if saver:
        saved = saver.resume()
        if not saved or longer.extends(identity, saved.position.identity):
            saved = longer.shared_state(identity, settings, saver.folder, around.other_runs)
            saver.forget_previous()
        state = saved or _new(state.position, data, settings, placement, around)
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
    position: Position,
    data: TrainingData,
    settings: TrainSettings,
    placement: Placement,
    around: Surroundings,
) -> Checkpoint:
    state, shape = Checkpoint(position, {}), data.train.shape
    position.chosen = dict(around.preferred)
    if path := around.warm_start:
        state = warm_start.state(path, around.warm_start_title or path, position, settings, shape)
    wanted = {k: value for k, value in position.chosen.items() if getattr(settings, k) == "auto"}
    images, device, replicas = sum(data.train.counts), placement.device, placement.replicas
    own = settings.model_copy(update=wanted)
    position.chosen = choose(own, shape, images, device, position.generation, replicas).chosen
    return state
