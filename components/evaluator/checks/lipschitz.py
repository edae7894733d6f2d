"""`lipschitz`: the critic's gradient norm ended where the penalty should hold it."""

import numpy as np

from components.evaluator.case import LONGER, Case, Finding
from components.evaluator.training_record import TrainingRecord, last_quarter
from components.settings import GateSettings
from components.verdict import Check


def judge(case: Case) -> Finding:
    return Finding(lipschitz(case.record, case.settings))


def lipschitz(run: TrainingRecord, settings: GateSettings) -> Check:
    """Returns the check of the critic's gradient norm over the last quarter of training."""
    if run.constraint == "weight_clipping":
        return Check.not_run("lipschitz", "Weight clipping does not aim at a gradient norm.")
    figures = [(one.gradient_norm, one.wasserstein, one.penalty_weight) for one in run.progress]
    norms, estimates, weights = last_quarter(np.reshape(figures, (-1, 3))).T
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
