"""Puts a run together, takes it to its end, and exports the model."""

import contextlib
import os
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from trainer import recipe, record
from trainer.data import TrainingData
from trainer.devices import memory, strategy
from trainer.errors import WganError
from trainer.export import export
from trainer.loop import opening
from trainer.loop.checkpoints import Checkpoint
from trainer.loop.course import Course, Observer
from trainer.loop.journal import Journal
from trainer.loop.opening import model_labels
from trainer.loop.opening import run_identity as run_identity
from trainer.loop.saving import Saver
from trainer.networks import pair
from trainer.networks.verify import verify
from trainer.record import Record
from trainer.settings import TrainSettings
from trainer.step.model import Arrays, Gan
from trainer.step.stepper import Stepper

MODEL_FOLDER = "model"


@dataclass(frozen=True)
class Result:
    model: str  # the SavedModel's folder
    record: Record
    resumed_from_step: int


class TrainingFailed(WganError):
    """Training broke down and could not be recovered. `result` holds what it left."""

    def __init__(self, result: Result) -> None:
        super().__init__(result.record.end["message"])
        self.result = result


def train(
    data: TrainingData,
    settings: TrainSettings,
    folder: str | os.PathLike[str],
    *,
    warm_start: str | None = None,
    observer: Observer | None = None,
) -> Result:
    """Trains into `folder`, resuming what is there, and exports the averaged generator.

    `warm_start` is another run's checkpoint file. `observer` sees each event of the record.
    Raises TrainingFailed, after exporting, if training broke down for good.
    """
    folder, placement = os.fspath(folder), strategy.place(settings)
    labels, model = model_labels(data, settings), os.path.join(folder, MODEL_FOLDER)
    with contextlib.ExitStack() as stack:
        stack.enter_context(memory.naming_the_settings(settings))
        saver = Saver(folder, settings.checkpoint_seconds) if placement.is_chief else None
        saved = saver.resume() if saver else None
        state = opening.first_state(data, settings, placement, saved, warm_start)
        position, resumed_from_step = state.position, state.position.step
        on_host, gan = assemble(data, settings, placement, position.generation, position.chosen)
        good_arrays = _restore(gan, state)

        journal = Journal(folder, on_host, data) if saver else None
        if saver and journal:
            stack.callback(journal.close)
            stack.callback(saver.background.close)  # first, as a save under way reads the journal
        stepper = Stepper(gan, data, placement)
        course = Course(gan, stepper, placement, position, journal, saver, observer)
        if not position.events:
            position.chosen = gan.recipe.chosen
            course.note("start", **_start(settings, gan, placement), warm_start=bool(warm_start))
        if not position.has_ended:
            course.run(good_arrays)
        elif journal:
            journal.writing(position.events)()
        if journal:
            with tf.device("/CPU:0"):
                on_host.load(gan.read(), averaged=True)
            export(on_host, labels, model)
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
    """Networks for the host's own use, tried out, and the state on the devices."""
    shape, classes = data.train.shape, len(model_labels(data, settings))
    settings = settings.model_copy(update=chosen)
    plan = recipe.choose(settings, shape, sum(data.train.counts), placement.device, generation)
    with tf.device("/CPU:0"):
        with memory.weights_counted(settings):
            on_host = pair.build(settings, shape, classes, "float32", generation)
        verify(on_host, placement.replicas)
        if sized_for_this_machine:
            memory.require_room(on_host, plan, placement)
    with placement.strategy.scope():
        return on_host, Gan(pair.build(settings, shape, classes, plan.precision, generation), plan)


def _restore(gan: Gan, state: Checkpoint) -> Arrays:
    """Returns the last good state."""
    arrays = gan.networks.by_name(state.arrays)
    if state.position.events:
        gan.write(arrays)
        good = gan.networks.by_name(state.good_arrays)
        return {name: good[name] for name in gan.variables if name in good}
    if arrays:
        gan.write(opening.warm_arrays(arrays, gan.read(), state.position.new_labels))
    return gan.read()


def _start(settings: TrainSettings, gan: Gan, placement: strategy.Placement) -> record.Event:
    return {
        "format": record.FORMAT,
        "settings": settings.model_dump(mode="json"),
        "recipe": {k: v for k, v in vars(gan.recipe).items() if k not in ("settings", "device")},
        "image_shape": gan.networks.spec.image_shape,
        "device": placement.title,
        "replicas": placement.replicas,
    }
