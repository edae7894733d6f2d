"""Turns a folder of images into a gated, served image generator.

    result = wgan.run("photos/", settings={"train.minutes": 30})
    result.verdict, result.metrics.frechet, result.checks, result.report

Each function does what the command of its name does. docs/api.md describes them.
"""

# ruff: noqa: E402  (the imports are checked before they are made)

from wgan import _neighbours

_neighbours.import_ours()

from components.results import RunRecord
from pipeline.results import (
    Export,
    GateResult,
    Promotion,
    Rejection,
    Rollback,
    Samples,
    Score,
    Status,
)
from trainer.errors import InputError, WganError
from wgan._api import export, gate, promote, reject, rollback, run, sample, score, status

__all__ = [
    "Export",
    "GateResult",
    "InputError",
    "Promotion",
    "Rejection",
    "Rollback",
    "RunRecord",
    "Samples",
    "Score",
    "Status",
    "WganError",
    "export",
    "gate",
    "promote",
    "reject",
    "rollback",
    "run",
    "sample",
    "score",
    "status",
]
