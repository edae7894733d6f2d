"""The gate's rules, in the verdict's order. A new check is one function and one row here.

A function takes its piece of `evidence.Evidence` and the gate's settings, and gives a `Check`.
It is named, not imported, so that the settings can read this table without loading it.
"""

from typing import NamedTuple


class Rule(NamedTuple):
    reads: str  # where that piece is `Absent`, the function is not called
    function: str | None  # None for a check that a step of its own makes


RULES = {
    "data": Rule("data", None),
    "quality": Rule("distances", "distance.quality"),
    "baseline": Rule("rivalry", "distance.baseline"),
    "second_opinion": Rule("opinion", "opinion.second_opinion"),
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
