"""The training loop: advance, watch, correct, save."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trainer import schedule
from trainer.common import progress
from trainer.common.errors import Interrupted
from trainer.common.signals import stop_requests
from trainer.devices.strategy import Placement
from trainer.loop import probes, recovery
from trainer.loop.checkpoints import Checkpoint, TrainState
from trainer.loop.journal import Journal
from trainer.loop.saving import Saver
from trainer.recipe import Recipe
from trainer.record import Event
from trainer.settings import TrainSettings
from trainer.step.model import Arrays, Gan
from trainer.step.replica import StepMetrics
from trainer.step.stepper import Stepper

Observer = Callable[[Event, Gan], None]

_LATE = 0.5  # of the budget; a breakdown after that ends the run at its best snapshot


@dataclass
class Loop:
    """Trains until the budget is spent, and probes, corrects and saves the run as it goes."""

    gan: Gan
    stepper: Stepper
    placement: Placement
    position: TrainState
    journal: Journal | None  # only the chief has these two
    saver: Saver | None
    observer: Observer | None

    def run(self, good_arrays: Arrays, best_arrays: Arrays) -> None:
        self._best = best_arrays  # of the snapshots before the last good one
        self._good = self._snapshot(good_arrays)
        self.stepper.seek(self.position.steps_in_all)
        self.stepper.run(0)  # traces the step, which the budget does not pay for
        compiles = self.gan.recipe.xla or self.placement.device == "tpu"  # in the first call
        with stop_requests() as stop:
            while not self.position.has_ended:
                if feels_budget(self.position, self.gan.recipe):
                    self._save_for_a_longer_run()
                started = time.monotonic()
                self._advance(call(self.gan, self.stepper, self.placement, self.position, compiles))
                compiles, took = False, time.monotonic() - started
                must_stop = self.placement.total(stop.is_set()) > 0
                self._save(took, last=must_stop or self.position.has_ended)
                if must_stop and not self.position.has_ended:
                    raise Interrupted(
                        f"Stopped at step {self.position.step}. The same command resumes there."
                    )

    def note(self, kind: str, /, probed: Arrays | None = None, **fields: Any) -> Event:
        event = {"event": kind, "step": self.position.step, **fields}
        self.position.events.append(event)
        if self.journal:
            if probed:
                self.journal.probe(event, probed)
            self.journal.chart(event)
            if self.observer:  # it is shown whole events
                self.journal.background.wait()
        if self.observer:
            self.observer(event, self.gan)
        return event

    def _advance(self, figures: Event) -> None:
        position, recipe, settings = self.position, self.gan.recipe, self.gan.recipe.settings
        step, share = position.step, spent(position, settings)
        figures = self.note("progress", **figures)
        detail = f"step {step}, Wasserstein {figures['wasserstein']:.2f}"
        progress.advance("Training", share, 1, detail)

        breakdown = recovery.find_breakdown(figures)
        if breakdown and (settings.self_correct or breakdown.kind == "not_finite"):
            self._recover(breakdown)
            return
        adjusts = settings.self_correct and not recipe.clipping and share < 1
        if adjusts and (adjustment := recovery.adjust_penalty(position, figures)):
            self._intervene(adjustment)
        if position.step < step:  # it went back
            return
        if share >= 1 or probes.is_due(step, position.good_step, recipe.steps_per_call):
            arrays = self.gan.read()
            if not all(np.isfinite(array).all() for array in arrays.values()):
                self._recover(recovery.BAD_WEIGHT)
                return
            difference = self.stepper.weight_difference()
            probe = self.note("probe", arrays, replica_weight_difference=difference)
            if (
                probes.best_step([e for e in position.events if e is not probe])
                == position.good_step
            ):
                self._best = self._good.arrays
            position.good_step = step
            self._good = self._snapshot(arrays)
        if share >= 1:
            self._save_for_a_longer_run()
            if settings.self_correct and (collapse := probes.collapse(self._scored_events())):
                self._fall_back(collapse)
            self.note("end", outcome="completed", seconds=position.seconds)

    def _recover(self, breakdown: recovery.Breakdown) -> None:
        position, settings = self.position, self.gan.recipe.settings
        if retry := recovery.recover(position, breakdown, settings):
            self._intervene(retry)
        elif settings.self_correct and position.good_step and spent(position, settings) >= _LATE:
            self._fall_back(f"{breakdown.reason}, and no recovery is left")
            self.note("end", outcome="completed", seconds=position.seconds)
        else:
            message = recovery.failure(position, breakdown)
            self.note("end", outcome=breakdown.kind, message=message, seconds=position.seconds)

    def _scored_events(self) -> list[Event]:
        if self.journal:
            self.journal.background.wait()
        return self.position.events

    def _fall_back(self, reason: str) -> None:
        """To the best snapshot, which is then the run's last state."""
        position = self.position
        if (step := probes.best_step(self._scored_events())) and step != position.good_step:
            position.good_step, self._good = step, replace(self._good, arrays=self._best)
        self._intervene(recovery.Correction("collapse", reason, goes_back=True))

    def _intervene(self, change: recovery.Correction) -> None:
        position = self.position
        progress.warn(self.note("intervention", **change.fields(position))["message"])
        if change.goes_back:
            position.step = position.good_step
            self.gan.write(self._good.arrays)
            self.stepper.seek(position.steps_in_all)

    def _snapshot(self, arrays: Arrays) -> Checkpoint:
        position = replace(self.position, events=list(self.position.events))
        return Checkpoint(position, arrays, best_arrays=self._best)

    def _save_for_a_longer_run(self) -> None:
        position = self.position
        if self.saver and self.journal and position.step and not position.felt_budget:
            level = replace(self._snapshot(self.gan.read()), good_arrays=self._good.arrays)
            self.saver.save_level(level, self.journal.writing(level.position.events))
        position.felt_budget = True

    def _save(self, call_seconds: float, last: bool) -> None:
        if self.saver and self.journal and (last or self.saver.is_due(call_seconds)):
            is_good = self.position.step == self.position.good_step
            now = self._snapshot(self._good.arrays if is_good else self.gan.read())
            self.saver.save(now, self._good, self.journal.writing(now.position.events))
            if last:
                self.saver.background.wait()


def spent(state: TrainState, settings: TrainSettings) -> float:
    """Returns the share of the budget, in steps or in minutes, that is used."""
    if settings.steps:
        return state.step / settings.steps
    return min(1.0, state.seconds / (60 * settings.minutes))


def feels_budget(state: TrainState, recipe: Recipe) -> bool:
    """Returns whether a larger budget could change the next call's steps or learning rates."""
    settings = recipe.settings
    is_last = bool(settings.steps and state.step + recipe.steps_per_call >= settings.steps)
    return is_last or schedule.decay(spent(state, settings), settings.decay) < 1


def call(gan: Gan, stepper: Stepper, placement: Placement, state: TrainState, free: bool) -> Event:
    """Runs one call's training steps, advances `state`, and returns the call's figures.

    A `free` call's time is not taken from the budget.
    """
    recipe, settings = gan.recipe, gan.recipe.settings
    steps = recipe.steps_per_call
    if settings.steps:
        steps = min(steps, settings.steps - state.step)
    scale = state.rate_scale * schedule.decay(spent(state, settings), settings.decay)
    scale *= schedule.warm_rate(state.step, state.steps_in_all - state.step)
    gan.generator_rate.assign(recipe.generator_rate * scale)
    gan.critic_rate.assign(recipe.critic_rate * scale)
    gan.penalty_weight.assign(state.penalty_weight)
    gan.ema_rate.assign(schedule.ema_rate(state.steps_in_all))
    pairing = {}
    if recipe.pairing and (encoder := gan.networks.encoder):
        step, explained = state.steps_in_all, encoder.explained.numpy()
        passes = step * recipe.batch_size / recipe.images
        share = schedule.paired_share(recipe.pairing, step, explained, passes)
        gan.paired_share.assign(share)
        pairing = {"paired_share": share}

    started = time.monotonic()
    per_replica = stepper.run(steps)
    seconds = time.monotonic() - started
    state.seconds += placement.total(seconds if placement.is_chief and not free else 0.0)
    state.step += steps

    examples = steps * recipe.critic_steps * recipe.batch_size
    return summarise(per_replica, recipe.clipping) | {
        "examples": examples,
        "images_per_second": examples / seconds,
        "penalty_weight": float(state.penalty_weight),
        "learning_rate": recipe.generator_rate * scale,
        "seconds": state.seconds,
        **pairing,
    }


def summarise(per_replica: np.ndarray, clipping: bool) -> Event:
    """Returns the figures of one call, from the stepper's array [replicas, figures]."""
    with np.errstate(invalid="ignore"):
        mean = StepMetrics(*per_replica.mean(0, dtype=np.float64).tolist())

    def deviation(mean_square: float, mean: float) -> float:
        return math.sqrt(max(mean_square - mean * mean, 0))

    figures = {
        "critic_loss": mean.critic_loss,
        "critic_loss_deviation": deviation(mean.critic_loss_squared, mean.critic_loss),
        "generator_loss": mean.generator_loss,
        "wasserstein": mean.wasserstein,
        "replica_losses": per_replica[:, StepMetrics._fields.index("critic_loss")].tolist(),
    }
    if not clipping:
        figures["penalty"] = mean.penalty
        figures["gradient_norm"] = mean.gradient_norm
        figures["gradient_norm_deviation"] = deviation(mean.penalty, mean.gradient_norm - 1)
    return figures
