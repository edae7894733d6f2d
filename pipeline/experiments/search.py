"""Optuna's search over the trainer's settings, kept in a file so that it can be resumed."""

import itertools
import json
import math
from dataclasses import dataclass
from time import monotonic
from typing import Any

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from optuna.trial import TrialState

from components.io import damage, storage
from pipeline.experiments.yardstick import Yardstick
from trainer import recipe
from trainer.common import progress
from trainer.common.errors import WganError
from trainer.devices import strategy
from trainer.settings import TrainSettings

FORMAT = 1
_TUNED = {"clip", "penalty_weight", "learning_rate", "critic_learning_rate", "critic_steps"}
_LOOKS = 2  # a trial that trails the others half way is stopped
_RANDOM_TRIALS = 6  # before the sampler trusts its model


@dataclass(frozen=True)
class Budget:
    """Limits the time of the whole search, and of each trial."""

    minutes: float  # in all, over every resume
    trial_seconds: float


def _starting_point(settings: TrainSettings, yardstick: Yardstick) -> dict[str, Any]:
    plan = recipe.for_data(settings, yardstick.data, strategy.place(settings).device)
    constraint = (
        {"clip": settings.clip} if plan.clipping else {"penalty_weight": settings.penalty_weight}
    )
    rates = {"learning_rate": plan.generator_rate, "critic_learning_rate": plan.critic_rate}
    return {**constraint, **rates, "critic_steps": plan.critic_steps}


def _suggested(trial: optuna.Trial, usual: dict[str, Any]) -> dict[str, Any]:
    """Within a factor of ten of the defaults. An enqueued trial may lie outside that."""
    chosen: dict[str, Any] = {"critic_steps": trial.suggest_int("critic_steps", 1, 5)}
    for name in sorted(usual.keys() - chosen.keys()):
        chosen[name] = trial.suggest_float(name, usual[name] / 10, usual[name] * 10, log=True)
    return chosen


def search(
    yardstick: Yardstick, settings: TrainSettings, budget: Budget, path: str
) -> dict[str, Any]:
    """Runs trials until the budget is spent, and returns the best settings and the trials.

    It resumes the search whose journal is at `path`.
    """
    untuned = TrainSettings(**settings.model_dump(exclude=_TUNED))
    own, usual = (_starting_point(one, yardstick) for one in (settings, untuned))
    study = _opened(path)
    known = [trial.params for trial in _completed(study)]
    known += [
        trial.system_attrs["fixed_params"]
        for trial in study.get_trials(states=[TrialState.WAITING])
    ]
    for first in (own, usual):  # so that the result is no worse than either
        if first not in known:
            known.append(first)
            study.enqueue_trial(first)

    def objective(trial: optuna.Trial) -> float:
        chosen, looks = _suggested(trial, usual), itertools.count()

        def watch(_: float, distance: float) -> None:
            trial.report(distance, look := next(looks))
            if look < _LOOKS - 1 and trial.should_prune():
                progress.finish(
                    f"Trial {trial.number + 1}", f"stopped at {distance:.1f}: {_listed(chosen)}"
                )
                raise optuna.TrialPruned

        timed = {"steps": None, "minutes": budget.trial_seconds / 60}
        distance = yardstick.run(settings.model_copy(update=chosen | timed), _LOOKS, watch)
        progress.finish(f"Trial {trial.number + 1}", f"distance {distance:.1f}: {_listed(chosen)}")
        return distance

    spent, longest = study.user_attrs.get("seconds", 0.0), budget.trial_seconds
    while spent + longest <= 60 * budget.minutes or not _completed(study):
        started = monotonic()
        # Seeded anew for each trial, or a resumed search would try its first values again.
        study.sampler = optuna.samplers.TPESampler(
            n_startup_trials=_RANDOM_TRIALS, seed=len(study.trials)
        )
        study.optimize(objective, n_trials=1)
        took = monotonic() - started
        spent, longest = spent + took, max(longest, took)
        study.set_user_attr("seconds", spent)
    return _summary(study, own)


def _opened(path: str) -> optuna.Study:
    _keep_whole_lines(path)
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(path)),
        study_name=f"format-{FORMAT}",
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
        load_if_exists=True,
    )


def _keep_whole_lines(path: str) -> None:
    """Optuna appends after a torn line, and can then never read its journal again."""
    lines = storage.read(path).splitlines(keepends=True) if storage.is_file(path) else []
    whole = list(itertools.takewhile(_is_whole, lines))
    if whole != lines:
        damage.set_aside(path, "The search goes on from the last trial before the damage.")
        storage.write(path, b"".join(whole))


def _is_whole(line: bytes) -> bool:
    try:
        return line.endswith(b"\n") and "op_code" in json.loads(line)
    except (ValueError, TypeError):
        return False


def _completed(study: optuna.Study) -> list[optuna.trial.FrozenTrial]:
    return study.get_trials(states=[TrialState.COMPLETE])


def _summary(study: optuna.Study, own: dict[str, Any]) -> dict[str, Any]:
    if not math.isfinite(study.best_value):
        raise WganError("Training broke down in every trial. Raise --minutes to try more.")
    return {
        "settings": {name: _rounded(value) for name, value in study.best_params.items()},
        "frechet": study.best_value,
        "frechet_before": next((t.value for t in _completed(study) if t.params == own), None),
        "trials": [
            {"settings": trial.params, "state": trial.state.name.lower(), "frechet": trial.value}
            for trial in study.get_trials(states=[TrialState.COMPLETE, TrialState.PRUNED])
        ],
    }


def _rounded(value: float) -> float:
    return type(value)(f"{value:.3g}")


def _listed(chosen: dict[str, Any]) -> str:
    return ", ".join(f"{name} {value:.2g}" for name, value in chosen.items())
