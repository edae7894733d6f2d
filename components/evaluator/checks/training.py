"""The checks that read the training record."""

import numpy as np

from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit
from trainer.loop import control
from trainer.record import Event, Record

_ENOUGH_REPORTS = 12  # to tell a trend from a swing
_PEAK_REPORTS = 8  # the peak is as brief in a long run, so a wider mean would flatten it
_STANDARD_ERRORS = 3


def _column(events: list[Event], name: str) -> np.ndarray:
    return np.array([event[name] for event in events], np.float64)  # null becomes NaN


def _with_nan(event: Event) -> Event:
    return {name: np.nan if value is None else value for name, value in event.items()}


def _last_quarter(values: np.ndarray) -> np.ndarray:
    return values[-max(1, len(values) // 4) :]


def _smoothed(values: np.ndarray, window: int) -> np.ndarray:
    return np.convolve(values, np.ones(window) / window, "valid")


def finite(record: Record) -> Check:
    if record.end["outcome"] == "not_finite":
        return Check.failed("finite", record.end["message"])
    progress = record.kept("progress")
    losses = _column(progress, "critic_loss") + _column(progress, "generator_loss")
    recovered = sum(event["kind"] == "not_finite" for event in record.interventions)
    bad = int(np.sum(~np.isfinite(losses)))
    saw = (
        f"{bad} reported losses were not finite."
        if bad
        else "Losses, weights and outputs are finite."
    )
    saw += f" Training recovered from NaN {recovered} time(s)." if recovered else ""
    return Check.at_most("finite", bad, 0, saw, "Try a lower train.learning_rate.")


def lipschitz(record: Record, settings: GateSettings) -> Check:
    if record.start["settings"]["constraint"] == "weight_clipping":
        return Check.not_run("lipschitz", "Weight clipping does not aim at a gradient norm.")
    progress = record.kept("progress")
    norms, estimates, weights = (
        _last_quarter(_column(progress, name))
        for name in ("gradient_norm", "wasserstein", "penalty_weight")
    )
    # W is the distance itself: the critic's estimate over its slope.
    norm, expected = norms.mean(), np.mean(1 + np.maximum(estimates, 0) / norms / (2 * weights))
    return Check.at_most(
        "lipschitz",
        float(abs(norm - expected) / expected),
        settings.max_norm_error,
        f"The critic's gradient norm ended at {norm:.2f}, and should be near {expected:.2f}.",
        "Train for longer, or lower train.learning_rate.",
    )


def _trend(record: Record, settings: GateSettings) -> list[Check]:
    estimates = _column(record.kept("progress"), "wasserstein")
    if len(estimates) < _ENOUGH_REPORTS:
        return []
    late, window = _last_quarter(estimates), len(estimates) // 8
    # A healthy estimate climbs while the critic learns, peaks early, and then falls.
    early = _smoothed(estimates, min(window, _PEAK_REPORTS))[: len(estimates) // 4]
    peak = max(np.abs(early).max(), 1e-12)
    lowest = _smoothed(estimates[early.argmax() :], window).min()
    rise = max(late.mean() - lowest, -late.mean(), 0) / peak
    swing = late.std() / peak
    fix = "Lower train.learning_rate, or raise train.critic_steps."
    level = f"The Wasserstein estimate ended at {late.mean():.3g}, from an early peak of {peak:.3g}"
    return [
        Check.at_most(
            "convergence",
            float(rise),
            settings.max_rise,
            f"{level} and a low of {lowest:.3g}.",
            fix,
        ),
        Check.at_most(
            "convergence",
            float(swing),
            settings.max_swing,
            f"{level}, and swings by {late.std():.2g}.",
            fix,
        ),
    ]


def _overfit(record: Record, settings: GateSettings) -> list[Check]:
    probes = [probe for probe in record.kept("probe") if "wasserstein_held_out" in probe][-1:]
    if not probes:
        return []
    names = ("train", "held_out", "train_error", "held_out_error")
    train, held_out, *errors = (_column(probes, f"wasserstein_{name}")[0] for name in names)
    noise = _STANDARD_ERRORS * np.hypot(*errors)
    # Above 1, the critic takes unseen real images for less real than the generator's.
    gap = np.maximum(train - held_out - noise, 0) / max(abs(train), noise, 1e-12)
    saw = (
        f"The critic estimates {train:.3g} on training images and {held_out:.3g} on held-out ones."
    )
    fix = "It has learned the training images by heart: add data, set train.augment, or train less."
    return [Check.at_most("convergence", float(gap), settings.max_overfit, saw, fix)]


def convergence(record: Record, settings: GateSettings) -> Check:
    if record.end["outcome"] == "diverged":
        return Check.failed("convergence", record.end["message"])
    progress = record.kept("progress")
    for event in progress[len(progress) // 2 :] if record.end["outcome"] == "completed" else []:
        if breakdown := control.find_breakdown(_with_nan(event)):
            fix = "Lower train.learning_rate, or turn on train.self_correct."
            return Check.failed("convergence", f"At step {event['step']} {breakdown.reason}. {fix}")
    trend = _trend(record, settings)
    overfit = _overfit(record, settings)
    if not trend and all(check.status == "passed" for check in overfit):
        return Check.not_run("convergence", "The run was too short to show a trend.")
    return nearest_its_limit(trend + overfit)


def replicas(record: Record, settings: GateSettings) -> Check:
    progress = [event for event in record.kept("progress") if len(event["replica_losses"]) > 1]
    if not progress:
        return Check.not_run("replicas", "It was trained on one replica.")
    count = len(progress[-1]["replica_losses"])  # a resumed run may have had another number
    progress = [event for event in progress if len(event["replica_losses"]) == count]
    losses = _column(progress, "replica_losses")  # [reports, replicas]
    errors = _column(progress, "critic_loss_deviation") / np.sqrt(
        _column(progress, "examples") / count
    )
    offsets = (losses - losses.mean(1, keepdims=True)) / np.maximum(errors, 1e-12)[:, None]
    spread = float(np.abs(offsets.sum(0)).max() / np.sqrt(len(progress)))
    differences = _column(record.kept("probe"), "replica_weight_difference")
    difference = float(differences.max()) if len(differences) else float("nan")
    saw = (
        f"The {count} replicas' weights differ by at most {difference:.2g}, and their losses by "
        f"{spread:.1f} standard errors."
    )
    fix = "They did not train one model: check the devices, and any network of your own."
    return nearest_its_limit([
        Check.at_most("replicas", difference, settings.max_replica_difference, saw, fix),
        Check.at_most("replicas", spread, settings.max_replica_spread, saw, fix),
    ])  # fmt: skip
