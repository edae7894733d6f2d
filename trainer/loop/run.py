"""Puts a run together, takes it to its end, and exports the model."""

import contextlib
import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.numpy
import tensorflow as tf

from trainer import pair, recipe, record
from trainer.common import progress
from trainer.common.errors import InputError, WganError
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.export import export
from trainer.loop import memory, resume
from trainer.loop import warm_start as warm
from trainer.loop.checkpoints import Checkpoint, TrainState
from trainer.loop.journal import Journal
from trainer.loop.loop import Loop, Observer
from trainer.loop.resume import InitOptions, model_labels
from trainer.loop.saving import Saver
from trainer.networks import features
from trainer.networks.pretrained import hub
from trainer.pair import verify
from trainer.record import Record
from trainer.settings import TrainSettings, uneven_batch
from trainer.step.model import Arrays, Gan
from trainer.step.stepper import Stepper

MODEL_FOLDER = "model"


@dataclass(frozen=True)
class Result:
    """Holds what a training run leaves: the exported model and the record."""

    model: str  # the SavedModel's folder
    record: Record
    resumed_from_step: int


class TrainingFailed(WganError):
    """Signals that training broke down and could not recover. `result` holds what it left."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.record.end["message"])
        self.result = result


def train(
    data: TrainingData,
    settings: TrainSettings,
    folder: str | os.PathLike[str],
    *,
    observer: Observer | None = None,
    options: InitOptions = InitOptions(),
) -> Result:
    """Trains into `folder`, resuming what is there, and exports the averaged generator.

    `options` may name another run's checkpoint. `observer` sees each event of the record.
    Raises TrainingFailed, after exporting, if training broke down for good.
    """
    folder, placement = os.fspath(folder), strategy.place(settings)
    names, model = model_labels(data, settings), os.path.join(folder, MODEL_FOLDER)
    with contextlib.ExitStack() as stack:
        stack.enter_context(memory.naming_the_settings(settings))
        saver = Saver(folder, settings.checkpoint_seconds) if placement.is_chief else None
        state = resume.first_state(data, settings, placement, saver, options)
        position, resumed_from_step = state.position, state.position.step
        if names:  # a resumed run keeps the numbers that it began with
            names = tuple(position.identity["labels"])
            data = replace(data, labels=names)
        on_host, gan = assemble(data, settings, placement, position.generation, position.chosen)
        _require_same_backbone(gan, position, folder)
        if not position.events:
            _begin(gan, on_host, state, data, placement)
        good_arrays = _resume(gan, state) if position.events else gan.read()

        journal = Journal(folder, on_host, data) if saver else None
        if saver and journal:
            stack.callback(journal.close)
            stack.callback(saver.background.close)  # first, as a save under way reads the journal
        stepper = Stepper(gan, data, placement)
        course = Loop(gan, stepper, placement, position, journal, saver, observer)
        if not position.events:
            course.note("start", **_start(settings, gan, placement, position))
        if not position.has_ended:
            progress.tell(f"Training {gan.recipe.summary}.")
            course.run(good_arrays, state.best_arrays)
        elif journal:
            journal.writing(position.events)()
        if journal:
            with tf.device("/CPU:0"):
                on_host.load(gan.read(), averaged=True)
            export(on_host, names, model, options.reserved_labels)
    result = Result(model, Record(position.events), resumed_from_step)
    if result.record.end["outcome"] != "completed":
        raise TrainingFailed(result)
    return result


def assemble(
    data: TrainingData,
    settings: TrainSettings,
    placement: strategy.Placement,
    generation: int | None = None,
    chosen: dict[str, Any] | None = None,
    sized_for_this_machine: bool = True,
) -> tuple[pair.Networks, Gan]:
    """Builds and checks the networks on the host, and returns them with a Gan on the devices."""
    shape, classes = data.train.shape, len(model_labels(data, settings))
    images, device, replicas = sum(data.train.counts), placement.device, placement.replicas
    plan = recipe.as_chosen(chosen or {}, settings, shape, images, device, generation, replicas)
    if problem := uneven_batch(plan.batch_size, replicas):  # of a run that began on other devices
        raise InputError(problem)
    with tf.device("/CPU:0"):
        backbone = features.measured_on(data, plan.backbone) if plan.backbone else None
        with memory.weights_counted(plan):
            on_host = pair.from_recipe(plan, shape, classes, "float32", backbone)
        verify(on_host, replicas)
        if sized_for_this_machine:
            memory.require_room(on_host, plan, placement)
    with placement.strategy.scope():
        return on_host, Gan(pair.from_recipe(plan, shape, classes, plan.precision, backbone), plan)


def _backbone_hash(gan: Gan) -> str | None:
    backbone = gan.recipe.backbone
    return hub.PINS[backbone.repository].sha256 if backbone else None


def _require_same_backbone(gan: Gan, position: TrainState, folder: str) -> None:
    """Checkpoints from before 0.4.0 do not say which they had."""
    then = position.events[0].get("backbone_sha256") if position.events else None
    if then and then != _backbone_hash(gan):
        raise InputError(
            f"The run in {folder} began with other pretrained weights for its critics (sha256 "
            f"{then[:12]}), and cannot go on with these. Resume it with the release that began "
            "it, or move that folder away to train afresh."
        )


def _resume(gan: Gan, state: Checkpoint) -> Arrays:
    """Returns the last good state."""
    gan.write(gan.networks.by_name(state.arrays))
    good = gan.networks.by_name(state.good_arrays)
    return {name: good[name] for name in gan.variables if name in good}


def _begin(
    gan: Gan,
    on_host: pair.Networks,
    state: Checkpoint,
    data: TrainingData,
    placement: strategy.Placement,
) -> None:
    earlier = gan.networks.by_name(state.arrays)
    if earlier:
        gan.write(warm.arrays(earlier, gan.read(), state.position))
    fit_codes(gan, on_host, data, placement, keep_encoder="encoder/basis" in earlier)


def fit_codes(
    gan: Gan,
    on_host: pair.Networks,
    data: TrainingData,
    placement: strategy.Placement,
    keep_encoder: bool = False,
) -> None:
    """Fits any encoder and prior on the chief's host, and gives them to every replica."""
    if not on_host.encoder:
        return
    arrays = gan.read()
    with tf.device("/CPU:0"):
        on_host.load(arrays, averaged=False)
        if placement.is_chief:
            on_host.fit_codes(data, keep_encoder)
    fitted = {
        f"{group}/{name}": np.asarray(weight.numpy())
        for group in pair.CODES
        for name, weight in on_host.weights(group).items()
    }
    gan.write(arrays | safetensors.numpy.load(placement.from_chief(safetensors.numpy.save(fitted))))


def _start(
    settings: TrainSettings, gan: Gan, placement: strategy.Placement, position: TrainState
) -> record.Event:
    origin = position.origin
    return {
        "format": record.FORMAT,
        "settings": settings.model_dump(mode="json"),
        "recipe": gan.recipe.facts,
        "image_shape": gan.networks.spec.image_shape,
        "device": placement.title,
        "replicas": placement.replicas,
        "backbone_sha256": _backbone_hash(gan),
        "warm_start": bool(origin),
        "started_from": origin.get("source"),
        "earlier_steps": origin.get("steps", 0),
        "saw_features": gan.recipe.features != "none" or origin.get("saw_features", False),
    }
