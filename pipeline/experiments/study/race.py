"""Quality against time for both methods, after the same amount of tuning for each."""

import functools
import math
from typing import Any

from pipeline.experiments.study.notebook import Notebook
from pipeline.experiments.yardstick import Yardstick
from trainer.settings import TrainSettings

_TUNING_SECONDS, _RACE_SECONDS, _LOOKS = 20, 120, 5
_CLIPPING = {"constraint": "weight_clipping", "critic_steps": 2}
CANDIDATES: dict[str, list[dict[str, Any]]] = {
    "clipping": [
        {"constraint": "weight_clipping"},  # as published
        *(_CLIPPING | {"clip": c, "learning_rate": r} for c in (0.01, 0.05) for r in (2e-4, 1e-3)),
        # The penalty's own aids, so that the constraint is all that differs.
        _CLIPPING
        | {"clip": 0.05, "learning_rate": 1e-3, "optimizer": "orthogonal", "edge_weight": 1},
    ],
    "penalty": [
        {"critic_steps": 5, "learning_rate": 1e-4, "optimizer": "adam", "edge_weight": 0}
        | {"penalty_every": 1},  # as published
        *({"penalty_weight": w, "learning_rate": r} for w in (3, 10) for r in (1e-3, 2e-3)),
        {"learning_rate": 2e-3, "optimizer": "adam"},
    ],
}


def settings(chosen: dict[str, Any], seconds: float, **more: Any) -> TrainSettings:
    """Returns the training settings for one timed run of the study.

    They leave out self-correction and feature critics, which only the penalty has.
    """
    shared = {"batch_size": 32, "minutes": seconds / 60, "self_correct": False, "generation": 1}
    return TrainSettings.model_validate(shared | chosen | more)


def tuning(
    yardstick: Yardstick, notebook: Notebook, effort: float
) -> dict[str, list[dict[str, Any]]]:
    """Trains each method's candidate settings, and returns them with distances, best first."""
    ranked = {}
    for method, candidates in CANDIDATES.items():
        tried = []
        for number, chosen in enumerate(candidates):
            own = settings(chosen, _TUNING_SECONDS * effort)
            title = f"tuning {method}, {number + 1} of {len(candidates)}"
            distance = notebook.result(title, own.identity(), functools.partial(yardstick.run, own))
            tried.append({"settings": chosen, "frechet": distance})
        ranked[method] = sorted(tried, key=lambda one: one["frechet"] or math.inf)
    return ranked


def curve(yardstick: Yardstick, notebook: Notebook, effort: float, chosen: dict[str, Any]) -> Any:
    """Trains with `chosen` on another seed than tuning did, and returns its progress.

    That is a list of pairs of seconds and distance.
    """
    own = settings(chosen, _RACE_SECONDS * effort, seed=1)

    def run() -> list[tuple[float, float]]:
        points: list[tuple[float, float]] = []
        yardstick.run(own, _LOOKS, lambda *point: points.append(point))
        return points

    return notebook.result(f"race, {own.constraint}", own.identity(), run)
