"""`replicas`: all replicas trained one model."""

import numpy as np

from components.evaluator.case import Case, Finding
from components.evaluator.training_record import TrainingRecord
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit


def judge(case: Case) -> Finding:
    return Finding(replicas(case.record, case.settings))


def replicas(run: TrainingRecord, settings: GateSettings) -> Check:
    """Returns the check that the replicas' weights and losses agree."""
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
