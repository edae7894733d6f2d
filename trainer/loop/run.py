"""The training loop: advance, watch, correct, save."""

import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import tensorflow as tf

from trainer import files, progress, recipe, record
from trainer.data import TrainingData
from trainer.devices import cluster, strategy
from trainer.errors import InputError, Interrupted, WganError
from trainer.export import export
from trainer.loop import checkpoints, control, correction, monitor, signals
from trainer.loop.checkpoints import Checkpoint, Position
from trainer.networks import pair
from trainer.networks.verify import verify
from trainer.record import Event, Record
from trainer.settings import TrainSettings
from trainer.step.model import Gan
from trainer.step.stepper import Stepper

Observer = Callable[[Event, Gan], None]

MODEL_FOLDER = "model"
_CALLS_PER_PROBE = 8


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
    run = _Run(data, settings, os.fspath(folder), observer)
    resumed_from_step = run.open(warm_start)
    if not run.ended:
        run.train()
    result = Result(run.export(), Record(run.position.events), resumed_from_step)
    if result.record.end["outcome"] != "completed":
        raise TrainingFailed(result)
    return result


class _Run:
    def __init__(
        self, data: TrainingData, settings: TrainSettings, folder: str, observer: Observer | None
    ) -> None:
        self.data, self.settings, self.folder, self.observer = data, settings, folder, observer
        self.checkpoint_path = os.path.join(folder, checkpoints.LATEST)
        self.placement = strategy.place(settings)
        self.recipe = recipe.choose(
            settings, data.train.shape, sum(data.train.counts), self.placement.device
        )
        self.labels = model_labels(data, settings)
        with tf.device("/CPU:0"):
            self.on_host = pair.build(settings, data.train.shape, len(self.labels), "float32")
            verify(self.on_host, self.placement.replicas)
        with self.placement.strategy.scope():
            networks = pair.build(
                settings, data.train.shape, len(self.labels), self.recipe.precision
            )
            self.gan = Gan(networks, self.recipe)
        self.stepper = Stepper(self.gan, data, self.placement)
        self.position = Position(run_identity(data, settings), settings.penalty_weight)
        self.journal = monitor.Journal(folder) if self.placement.is_chief else None

    @property
    def ended(self) -> bool:
        return bool(self.position.events[-1]["event"] == "end")

    def open(self, warm_start: str | None) -> int:
        """Resumes or starts the run, and returns its step. Only the chief reads any file."""
        identity, origin = self.position.identity, self.checkpoint_path
        saved = self._first_state(warm_start) if self.placement.is_chief else None
        if cluster.membership().workers > 1:
            content = self.placement.from_chief(checkpoints.encode(saved) if saved else b"")
            origin = origin if saved else "The chief's state"
            saved = checkpoints.decode(content, origin)
        assert saved
        checkpoints.require_same_run(origin, saved.position, identity)
        self.position, self.good_arrays = saved.position, saved.good_arrays
        self.gan.write(saved.arrays)
        if not self.position.events:
            self._note(
                "start",
                format=record.FORMAT,
                settings=self.settings.model_dump(mode="json"),
                recipe={
                    k: v for k, v in vars(self.recipe).items() if k not in ("settings", "device")
                },
                image_shape=self.data.train.shape,
                device=self.placement.title,
                replicas=self.placement.replicas,
                warm_start=bool(warm_start),
            )
        return self.position.step

    def _first_state(self, warm_start: str | None) -> Checkpoint:
        if tf.io.gfile.exists(self.checkpoint_path):
            return checkpoints.load(self.checkpoint_path)
        arrays = self.gan.read()
        if warm_start:
            arrays = checkpoints.warm_arrays(warm_start, arrays, self.position.identity)
        return Checkpoint(self.position, arrays, arrays)

    def train(self) -> None:
        with tf.device("/CPU:0"):
            self.probe = monitor.Probe(self.on_host, self.data)
        self.stepper.seek(self.position.step)
        self.stepper.run(0)  # traces the step, which the budget does not pay for
        self.compiled = not self.recipe.xla and self.placement.device != "tpu"
        saved_at = time.monotonic()
        with signals.stop_requests() as stop:
            while not self.ended:
                started = time.monotonic()
                self._advance()
                next_chance = 2 * time.monotonic() - started  # if the next call takes as long
                must_stop = self.placement.total(stop.is_set()) > 0 and not self.ended
                overdue = next_chance - saved_at >= self.settings.checkpoint_seconds
                if must_stop or overdue or self.ended:
                    self._save()
                    saved_at = time.monotonic()
                if must_stop:
                    raise Interrupted(
                        f"Stopped at step {self.position.step}. The same command resumes there."
                    )

    def export(self) -> str:
        model_folder = os.path.join(self.folder, MODEL_FOLDER)
        if self.journal:
            self.journal.flush(self.position.events)
            with tf.device("/CPU:0"):
                self.on_host.load(self.gan.read(), averaged=True)
            export(self.on_host, self.labels, model_folder)
        return model_folder

    def _spent(self) -> float:
        """The share of the budget that is used."""
        if self.settings.steps:
            return self.position.step / self.settings.steps
        return min(1.0, self.position.seconds / (60 * self.settings.minutes))

    def _advance(self) -> None:
        figures = self._call()
        step, corrects = self.position.step, self.settings.self_correct
        breakdown = control.find_breakdown(figures)
        if breakdown and (corrects or breakdown.kind == "not_finite"):
            self._recover(breakdown)
            return
        adjusts = corrects and not self.recipe.clipping and self._spent() < 1
        if adjusts and (adjustment := correction.adjust_penalty(self.position, figures)):
            self._intervene(adjustment)
        if self.position.step < step:  # it went back
            return
        finished = self._spent() >= 1
        if finished or step % (_CALLS_PER_PROBE * self.recipe.steps_per_call) == 0:
            arrays = self.gan.read()
            if not all(np.isfinite(array).all() for array in arrays.values()):
                self._recover(control.BAD_WEIGHT)
                return
            self.good_arrays, self.position.good_step = arrays, step
            self._probe()
        if finished:
            self._note("end", outcome="completed", seconds=self.position.seconds)

    def _call(self) -> Event:
        position, steps = self.position, self.recipe.steps_per_call
        if self.settings.steps:
            steps = min(steps, self.settings.steps - position.step)
        scale = position.rate_scale * control.rate_schedule(self._spent(), self.settings.decay)
        self.gan.generator_rate.assign(self.recipe.generator_rate * scale)
        self.gan.critic_rate.assign(self.recipe.critic_rate * scale)
        self.gan.penalty_weight.assign(position.penalty_weight)
        self.gan.average_rate.assign(control.average_rate(position.step))

        started = time.monotonic()
        per_replica = self.stepper.run(steps)
        seconds = time.monotonic() - started
        # Only the chief's clock counts. XLA compiles within the first call, so that one is free.
        counted = seconds if self.compiled and self.placement.is_chief else 0.0
        position.seconds += self.placement.total(counted)
        position.step += steps
        self.compiled = True

        figures = self._note(
            "progress",
            **monitor.summarise(per_replica, self.recipe.clipping),
            examples=steps * self.recipe.critic_steps * self.settings.batch_size,
            images_per_second=steps * self.recipe.critic_steps * self.settings.batch_size / seconds,
            penalty_weight=float(position.penalty_weight),
            learning_rate=self.recipe.generator_rate * scale,
            seconds=position.seconds,
        )
        detail = f"step {position.step}, Wasserstein {figures['wasserstein']:.2f}"
        progress.advance("Training", self._spent(), 1, detail)
        return figures

    def _probe(self) -> None:
        difference = self.stepper.weight_difference()
        with tf.device("/CPU:0"):
            estimates = self.probe.estimates(self.good_arrays)
            self._note("probe", **estimates, replica_weight_difference=difference)
            if self.journal:
                self.journal.show(self.position.step, self.probe.samples(self.good_arrays))

    def _recover(self, breakdown: control.Breakdown) -> None:
        position = self.position
        if recovery := correction.recover(position, breakdown, self.settings):
            self._intervene(recovery)
        else:
            message = correction.failure(position, breakdown)
            self._note("end", outcome=breakdown.kind, message=message, seconds=position.seconds)

    def _intervene(self, change: correction.Correction) -> None:
        position = self.position
        progress.warn(self._note("intervention", **change.fields(position))["message"])
        if change.goes_back:
            position.step = position.good_step
            self.gan.write(self.good_arrays)
            self.stepper.seek(position.step)

    def _note(self, kind: str, /, **fields: Any) -> Event:
        event = {"event": kind, "step": self.position.step, **fields}
        self.position.events.append(event)
        if self.journal:
            self.journal.chart(event)
        if self.observer:
            self.observer(event, self.gan)
        return event

    def _save(self) -> None:
        if self.journal:
            state = Checkpoint(
                self.position, self.gan.read(), {} if self.ended else self.good_arrays
            )
            files.write_atomically(self.checkpoint_path, checkpoints.encode(state))
            self.journal.flush(self.position.events)
