"""`convergence`: training settled, and the critic did not learn its images by heart."""

import numpy as np

from components.evaluator.case import Case, Finding
from components.evaluator.training_record import TrainingRecord, last_quarter
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit
from trainer.loop import recovery

_ENOUGH_REPORTS = 12  # to tell a trend from a swing
_PEAK_REPORTS = 8  # the peak is as brief in a long run, so a wider mean would flatten it
_STANDARD_ERRORS = 3


def judge(case: Case) -> Finding:
    return Finding(convergence(case.record, case.settings))


def convergence(run: TrainingRecord, settings: GateSettings) -> Check:
    """Returns the check for divergence, an unsettled Wasserstein estimate or an overfit critic."""
    if run.outcome == "diverged":
        return Check.failed("convergence", run.message)
    for event in run.progress[len(run.progress) // 2 :] if run.outcome == "completed" else []:
        if breakdown := recovery.find_breakdown(event.model_dump()):
            fix = "Lower train.learning_rate, or turn on train.self_correct."
            return Check.failed("convergence", f"At step {event.step} {breakdown.reason}. {fix}")
    trend = _trend(run, settings)
    overfit = _overfit(run, settings)
    if not trend and all(check.status == "passed" for check in overfit):
        return Check.not_run("convergence", "The run was too short to show a trend.")
    is_loosened = settings.raises("max_rise", "max_swing", "max_overfit")
    return nearest_its_limit(trend + overfit).loosened_if(is_loosened)


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    return np.convolve(values, np.ones(window) / window, "valid")


def _trend(run: TrainingRecord, settings: GateSettings) -> list[Check]:
    estimates = np.array([one.wasserstein for one in run.progress])
    if len(estimates) < _ENOUGH_REPORTS:
        return []
    late, window = last_quarter(estimates), len(estimates) // 8
    # A healthy estimate climbs while the critic learns, peaks early, and then falls.
    early = _smoothed(estimates, min(window, _PEAK_REPORTS))[: len(estimates) // 4]
    peak = max(np.abs(early).max(), 1e-12)
    lowest = _smoothed(estimates[early.argmax() :], window).min()
    climb = max(late.mean() - lowest, -late.mean(), 0)
    level = f"The Wasserstein estimate ended at {late.mean():.3g}"
    how = f"below zero by {climb:.3g}" if climb == -late.mean() else f"{climb:.3g} above its low"
    fix = "Lower train.learning_rate, or raise train.critic_steps."

    def of_peak(size: float, limit: float, saw: str) -> Check:
        saw = f"{level}, {saw}, which is {size / peak:.1%} of its early peak of {peak:.3g}."
        return Check.at_most("convergence", size / peak, limit, saw, fix)

    return [
        of_peak(climb, settings.max_rise, how),
        of_peak(late.std(), settings.max_swing, f"and swings by {late.std():.2g}"),
    ]


def _overfit(run: TrainingRecord, settings: GateSettings) -> list[Check]:
    probes = [probe for probe in run.probes if "wasserstein_held_out" in probe.model_fields_set]
    if not probes:
        return []
    last = probes[-1]
    train, held_out = last.wasserstein_train, last.wasserstein_held_out
    noise = _STANDARD_ERRORS * np.hypot(
        last.wasserstein_train_error, last.wasserstein_held_out_error
    )
    # Above 1, the critic takes unseen real images for less real than the generator's.
    scale = max(abs(train), noise, 1e-12)
    gap = np.maximum(train - held_out - noise, 0) / scale
    saw = (
        f"The critic estimates {train:.3g} on training images and {held_out:.3g} on held-out ones. "
        f"Less {noise:.2g} for sampling noise, the gap is {gap:.1%} of {scale:.3g}."
    )
    fix = "Against learning images by heart, add data, set train.augment, or train less."
    return [Check.at_most("convergence", float(gap), settings.max_overfit, saw, fix)]
