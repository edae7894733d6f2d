"""The checks that read the training record."""

import numpy as np

from components.evaluator.checks.advice import LONGER
from components.evaluator.evidence import Absent, Numbers, TrainingRecord
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit
from trainer.loop import recovery

_ENOUGH_REPORTS = 12  # to tell a trend from a swing
_PEAK_REPORTS = 8  # the peak is as brief in a long run, so a wider mean would flatten it
_STANDARD_ERRORS = 3


def _last_quarter(values: np.ndarray) -> np.ndarray:
    return values[-max(1, len(values) // 4) :]


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    return np.convolve(values, np.ones(window) / window, "valid")


def finite(numbers: Numbers, settings: GateSettings) -> Check:
    run, fix = numbers.training, "Train again with a lower train.learning_rate."
    recorded = run.as_check("finite") if isinstance(run, Absent) else _finite_losses(run)
    if recorded.status == "failed":
        return recorded
    if not numbers.finite_pixels:
        return Check.failed("finite", f"It gives NaN or infinite pixels. {fix}")
    if numbers.finite_weights is False:
        return Check.failed("finite", f"Some of its weights are NaN or infinite. {fix}")
    if numbers.finite_weights and recorded.status == "not_run":
        return Check.at_most("finite", 0, 0, "Its weights and outputs are finite.", "")
    return recorded


def _finite_losses(run: TrainingRecord) -> Check:
    if run.outcome == "not_finite":
        return Check.failed("finite", run.message)
    bad = sum(not np.isfinite(one.critic_loss + one.generator_loss) for one in run.progress)
    recovered = run.interventions.count("not_finite")
    saw = (
        f"{bad} reported losses were not finite."
        if bad
        else "Losses, weights and outputs are finite."
    )
    saw += f" Training recovered from NaN {recovered} time(s)." if recovered else ""
    return Check.at_most("finite", bad, 0, saw, "Try a lower train.learning_rate.")


def lipschitz(run: TrainingRecord, settings: GateSettings) -> Check:
    if run.constraint == "weight_clipping":
        return Check.not_run("lipschitz", "Weight clipping does not aim at a gradient norm.")
    figures = [(one.gradient_norm, one.wasserstein, one.penalty_weight) for one in run.progress]
    norms, estimates, weights = _last_quarter(np.reshape(figures, (-1, 3))).T
    # W is the distance itself: the critic's estimate over its slope.
    norm, expected = norms.mean(), np.mean(1 + np.maximum(estimates, 0) / norms / (2 * weights))
    error = abs(norm - expected) / expected
    return Check.at_most(
        "lipschitz",
        error,
        settings.max_norm_error,
        f"The critic's gradient norm ended at {norm:.2f}, {error:.1%} off the due {expected:.2f}.",
        f"Lower train.learning_rate. {LONGER}",
    ).loosened_if(settings.raises("max_norm_error"))


def _trend(run: TrainingRecord, settings: GateSettings) -> list[Check]:
    estimates = np.array([one.wasserstein for one in run.progress])
    if len(estimates) < _ENOUGH_REPORTS:
        return []
    late, window = _last_quarter(estimates), len(estimates) // 8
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


def convergence(run: TrainingRecord, settings: GateSettings) -> Check:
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


def replicas(run: TrainingRecord, settings: GateSettings) -> Check:
    progress = [one for one in run.progress if len(one.replica_losses) > 1]
    if not progress:
        return Check.not_run("replicas", "It was trained on one replica.")
    count = len(progress[-1].replica_losses)  # a resumed run may have had another number
    progress = [one for one in progress if len(one.replica_losses) == count]
    losses = np.array([one.replica_losses for one in progress])  # [reports, replicas]
    errors = [one.critic_loss_deviation / np.sqrt(one.examples / count) for one in progress]
    offsets = (losses - losses.mean(1, keepdims=True)) / np.maximum(errors, 1e-12)[:, None]
    spread = float(np.abs(offsets.sum(0)).max() / np.sqrt(len(progress)))
    differences = [probe.replica_weight_difference for probe in run.probes]
    difference = float(np.max(differences or np.nan))
    saw = (
        f"The {count} replicas' weights differ by at most {difference:.2g}, and their losses by "
        f"{spread:.1f} standard errors."
    )
    fix = "They did not train one model: check the devices, and any network of your own."
    return nearest_its_limit([
        Check.at_most("replicas", difference, settings.max_replica_difference, saw, fix),
        Check.at_most("replicas", spread, settings.max_replica_spread, saw, fix),
    ]).loosened_if(settings.raises("max_replica_difference", "max_replica_spread"))  # fmt: skip
