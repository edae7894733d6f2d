"""What `data`, `gate`, `score`, `sample`, `export` and `clean` give."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, InstanceOf

from components.results import DataSummary, Judgement, Metrics, Result, Shown


class DataFile(NamedTuple):
    """A row of `wgan data --list`. What does not apply is empty."""

    path: str
    label: str
    group: str
    split: str  # train or holdout
    copy_of: str
    skipped: str  # why
    conflict: str  # the other labels that its copies have


class Data(DataSummary):
    files: list[DataFile] = Field([], exclude=True, repr=False)


class GateResult(Judgement):
    shareable_report: str  # without real images or their names

    def _rival(self) -> str:
        return "the baseline"


class Score(Shown):
    metrics: Metrics
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<Score: {self.metrics.distance_text}>"

    __str__ = __repr__


class Samples(Shown):
    model: str
    images: int  # how many
    out: str | None
    manifest: str | None = None  # of a folder
    warnings: list[str] = Field([])
    labels: list[str] | None = Field(None, exclude=True, repr=False)  # of each of `pixels`
    pixels: InstanceOf[np.ndarray] | None = Field(
        None, exclude=True, repr=False
    )  # uint8 [n, H, W, C], if no `out`


class Export(Shown):
    model: str
    format: str
    out: str
    description: str  # the JSON file beside it
    runtime: str  # in which it was run
    compared_images: int
    largest_difference: int  # from the SavedModel's pixels, in levels of 255
    warnings: list[str]

    @property
    def headline(self) -> str:
        return (
            f"In {self.runtime}, {self.compared_images:,} images differ from the SavedModel's by "
            f"at most {self.largest_difference} of 255 levels."
        )


class Freed(Result):
    kind: str  # a row of the table of retention
    path: str
    bytes: int


class Cleaned(Result):
    workdir: str
    dry_run: bool
    bytes: int
    removed: list[Freed]
