"""`finite`: no loss, weight or pixel is NaN or infinite."""

import numpy as np

from components.evaluator.case import Case, Finding, NotRun
from components.evaluator.features import Broken
from components.evaluator.training_record import TrainingRecord
from components.verdict import Check

_FIX = "Train again with a lower train.learning_rate."


def judge(case: Case) -> Finding:
    try:
        recorded = finite_losses(case.record)
    except NotRun as why:
        recorded = Check.not_run("finite", str(why))
    if recorded.status == "failed" or not isinstance(case.candidate, str):
        return Finding(recorded)
    try:
        _ = case.pixel_samples
    except Broken as fault:
        if fault.not_finite:
            return Finding(Check.failed("finite", f"It gives NaN or infinite pixels. {_FIX}"))
        return Finding(recorded)
    are_finite = case.reference.generator(case.candidate).weights_are_finite  # None for ONNX
    if are_finite is False:
        return Finding(Check.failed("finite", f"Some of its weights are NaN or infinite. {_FIX}"))
    if are_finite and recorded.status == "not_run":
        return Finding(Check.at_most("finite", 0, 0, "Its weights and outputs are finite.", ""))
    return Finding(recorded)


def finite_losses(run: TrainingRecord) -> Check:
    """Returns the check that the training record holds no NaN or infinite loss."""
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
