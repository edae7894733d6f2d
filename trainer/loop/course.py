"""The training loop: advance, watch, correct, save."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trainer import progress
from trainer.devices.strategy import Placement
from trainer.errors import Interrupted
from trainer.loop import best, control, correction, signals
from trainer.loop.call import call, feels_budget, spent
from trainer.loop.checkpoints import Checkpoint, Position
from trainer.loop.journal import Journal
from trainer.loop.saving import Saver
from trainer.record import Event
from trainer.step.model import Arrays, Gan
from trainer.step.stepper import Stepper

Observer = Callable[[Event, Gan], None]

_CALLS_PER_PROBE = 8
_LATE = 0.5  # of the budget; a breakdown after that ends the run at its best snapshot


@dataclass
class Course:
    gan: Gan
    stepper: Stepper
    placement: Placement
    position: Position
    journal: Journal | None  # only the chief has these two
    saver: Saver | None
    observer: Observer | None

    def run(self, good_arrays: Arrays, best_arrays: Arrays) -> None:
        self._best = best_arrays  # of the snapshots before the last good one
        self._good = self._snapshot(good_arrays)
        self.stepper.seek(self.position.step)
        self.stepper.run(0)  # traces the step, which the budget does not pay for
        compiles = self.gan.recipe.xla or self.placement.device == "tpu"  # in the first call
        with signals.stop_requests() as stop:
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

        breakdown = control.find_breakdown(figures)
        if breakdown and (settings.self_correct or breakdown.kind == "not_finite"):
            self._recover(breakdown)
            return
        adjusts = settings.self_correct and not recipe.clipping and share < 1
        if adjusts and (adjustment := correction.adjust_penalty(position, figures)):
            self._intervene(adjustment)
        if position.step < step:  # it went back
            return
        if share >= 1 or step % (_CALLS_PER_PROBE * recipe.steps_per_call) == 0:
            arrays = self.gan.read()
            if not all(np.isfinite(array).all() for array in arrays.values()):
                self._recover(control.BAD_WEIGHT)
                return
            difference = self.stepper.weight_difference()
            probe = self.note("probe", arrays, replica_weight_difference=difference)
            if best.step([e for e in position.events if e is not probe]) == position.good_step:
                self._best = self._good.arrays
            position.good_step = step
            self._good = self._snapshot(arrays)
        if share >= 1:
            self._save_for_a_longer_run()
            if settings.self_correct and (collapse := best.collapse(self._scored_events())):
                self._fall_back(collapse)
            self.note("end", outcome="completed", seconds=position.seconds)

    def _recover(self, breakdown: control.Breakdown) -> None:
        position, settings = self.position, self.gan.recipe.settings
        if recovery := correction.recover(position, breakdown, settings):
            self._intervene(recovery)
        elif settings.self_correct and position.good_step and spent(position, settings) >= _LATE:
            self._fall_back(f"{breakdown.reason}, and no recovery is left")
            self.note("end", outcome="completed", seconds=position.seconds)
        else:
            message = correction.failure(position, breakdown)
            self.note("end", outcome=breakdown.kind, message=message, seconds=position.seconds)

    def _scored_events(self) -> list[Event]:
        if self.journal:
            self.journal.background.wait()
        return self.position.events

    def _fall_back(self, reason: str) -> None:
        """To the best snapshot, which is then the run's last state."""
        position = self.position
        if (step := best.step(self._scored_events())) and step != position.good_step:
            position.good_step, self._good = step, replace(self._good, arrays=self._best)
        self._intervene(correction.Correction("collapse", reason, goes_back=True))

    def _intervene(self, change: correction.Correction) -> None:
        position = self.position
        progress.warn(self.note("intervention", **change.fields(position))["message"])
        if change.goes_back:
            position.step = position.good_step
            self.gan.write(self._good.arrays)
            self.stepper.seek(position.step)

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
