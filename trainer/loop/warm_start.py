"""Starts a run from another's weights, whose data and classes may differ."""

from trainer.common.errors import InputError
from trainer.common.pictures import ImageShape
from trainer.loop import checkpoints
from trainer.loop.checkpoints import Checkpoint, TrainState
from trainer.networks import catalog
from trainer.settings import TrainSettings
from trainer.step.model import Arrays

_OR_AFRESH = "or set train.warm_start=false for one run."


def state(
    path: str, title: str, fresh: TrainState, settings: TrainSettings, shape: ImageShape
) -> Checkpoint:
    """Returns a checkpoint of `fresh` with the earlier run's arrays, generation and sizes."""
    try:
        checkpoint = checkpoints.load(path)
    except checkpoints.Damaged as error:
        raise InputError(f"train.warm_start: {error} Restore it, {_OR_AFRESH}") from error
    earlier = checkpoint.position
    if not settings.warm_start_path:  # the pipeline fits the split to what a named model has seen
        _check_split(earlier.identity["split_rule"], fresh.identity["split_rule"])
    is_built_in = settings.network in catalog.BUILT_IN_NETWORKS
    if is_built_in and (then := tuple(earlier.events[0]["image_shape"])) != shape:
        raise InputError(
            f"train.warm_start: {title} draws {_in_words(then)} images, and these are "
            f"{_in_words(shape)}. Match it with data.size and data.color, {_OR_AFRESH}"
        )
    if earlier.identity["train.network"] == settings.network and settings.generation == "auto":
        fresh.generation = earlier.generation
    # Generation 3 chose its critics from the images, and its schedules must keep that choice.
    was_auto = earlier.identity.get("train.features", "auto") == "auto"
    if was_auto and fresh.generation == earlier.generation == 3:
        fresh.chosen["features"] = earlier.chosen["features"]
    fresh.chosen |= {name: earlier.chosen[name] for name in ("width", "latent_size")}
    fresh.new_labels = len(fresh.identity["labels"]) - len(earlier.identity["labels"])
    fresh.origin = {
        "source": title,
        "steps": earlier.steps_in_all,
        "labels": earlier.identity["labels"],
        "saw_features": earlier.events[0].get("saw_features", False),
    }
    return Checkpoint(fresh, checkpoint.arrays)


def _in_words(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}×{shape[0]} {'grey' if shape[2] == 1 else 'colour'}"


def _check_split(then: str, now: str) -> None:
    if then != now:
        raise InputError(
            f"train.warm_start: the earlier model's images were split by '{then}' and these by "
            f"'{now}', so it may have trained on images that are now held out. Restore "
            f"data.holdout, {_OR_AFRESH}"
        )


def arrays(earlier: Arrays, fresh: Arrays, position: TrainState) -> Arrays:
    """Overwrites `fresh` with the earlier arrays, matching classes by name, and returns it.

    What only this run has stays fresh, and so does the prior, which is fitted to the new data.
    """
    then, now = position.origin["labels"], position.identity["labels"]
    for name, array in fresh.items():
        old = earlier.get(name)
        is_optional = "label/" in name or "/features" in name or name.startswith("encoder/")
        if name.startswith("prior/") or (old is None and is_optional):
            continue
        if old is not None and "label/kernel" in name and old.shape[1:] == array.shape[1:]:
            for label in {*then} & {*now}:
                array[now.index(label)] = old[then.index(label)]
        elif old is not None and old.shape == array.shape:
            array[...] = old
        elif old is not None and _has_more_rows(array.shape, old.shape, position.new_labels):
            array[: len(old)] = old  # a user's own layer, which takes the label last
        else:
            raise InputError(
                "train.warm_start: the earlier model has other networks, another image size or "
                f"another optimizer. Restore those settings, {_OR_AFRESH}"
            )
    return fresh


def _has_more_rows(shape: tuple[int, ...], old: tuple[int, ...], more: int) -> bool:
    return bool(old) and more > 0 and shape == (old[0] + more, *old[1:])
