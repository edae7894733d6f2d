"""The gate's checks by name, and the function that makes each."""

from typing import NamedTuple


class Rule(NamedTuple):
    reads: str  # where that piece is `Absent`, the function is not called
    function: str | None  # None for a check that a step of its own makes


# In the verdict's order. A function of `evaluator.checks` is named, not imported, so that the
# settings can read this table without loading it.
RULES = {
    "data": Rule("data", None),
    "quality": Rule("distances", "distance.quality"),
    "baseline": Rule("comparison", "distance.baseline"),
    "second_opinion": Rule("opinion", "distance.second_opinion"),
    "realism": Rule("pixels", "samples.realism"),
    "artifacts": Rule("artifacts", "artifacts.artifacts"),
    "coverage": Rule("coverage", "samples.coverage"),
    "labels": Rule("recognition", "labels.labels"),
    "memorization": Rule("pixels", "samples.memorization"),
    "finite": Rule("numbers", "training.finite"),
    "lipschitz": Rule("training", "training.lipschitz"),
    "convergence": Rule("training", "training.convergence"),
    "replicas": Rule("training", "training.replicas"),
    "serving": Rule("serving", None),
}
