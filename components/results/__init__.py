"""What a run and the gate give, as typed objects. Their JSON is what `--json` prints."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
)

from components.io import storage, templates
from components.io.privacy import skip_counts
from components.io.text import figure, now
from components.verdict import BEYOND_NOISE, Check, ClassRow
from trainer.common import pictures, progress
from trainer.common.names import private
from trainer.record import finite_or_none

_GRADES = {
    "rough": "the samples are plainly not real",
    "fair": "the samples look like the data, but can mostly be told from it",
    "convincing": "the samples are hard to tell from real images",
}
_MOST_SAMPLES_SHOWN, _MOST_CLASSES_NAMED, _MOST_REASONS = 64, 5, 10


class Result(BaseModel):
    """The base of all results: a read-only object that converts to JSON.

    A key that it does not declare is kept, and is an attribute like the others.
    """

    model_config = ConfigDict(extra="allow", frozen=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return dict(finite_or_none(self.model_dump()))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), allow_nan=False)

    @model_serializer(mode="wrap")
    def _without_defaults(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """A stored record comes back with the keys that it had."""
        return {key: value for key, value in dump(self).items() if key in self.model_fields_set}


class Shown(Result):
    """A result that a notebook draws, with the macro of its name in notebook.html."""

    def _repr_html_(self) -> str:
        return self._in_notebook(type(self).__name__)

    def _in_notebook(self, macro: str, picture: bytes | None = None) -> str:
        def grid(pixels: Any) -> bytes:
            return pictures.png(pictures.grid(pixels[:_MOST_SAMPLES_SHOWN]))

        page = Path(__file__).with_name("notebook.html")
        return templates.render(page, macro=macro, result=self, picture=picture, grid=grid).decode()


class Metrics(Result):
    """The figures that samples scored, which are None where there were no samples to score."""

    extractor: str | None = None
    weights: str | None = None
    samples: int | None = None
    frechet: float | None = None
    frechet_interval: tuple[float | None, float | None] = (None, None)
    floor: float | None = None  # the distance between two sets of real images
    baseline: float | None = None  # the distance of the model that it was compared with
    shared_images: int = 0  # of `wgan score`: those that are in both collections
    difference: float | None = None  # by which it is worse than that model, and its error
    difference_error: float | None = None
    grade_auc: float | None = None  # with which its samples are told from held-out images
    membership_auc: float | None = None
    membership_auc_interval: tuple[float, float] | None = None
    calibrated_membership_auc: float | None = None  # of the stronger attack
    confusion: dict[str, Any] | None = Field(None, repr=False)  # `classes`, `real` and `samples`
    kid: float | None = None
    kid_error: float | None = None
    precision: float | None = None
    recall: float | None = None
    density: float | None = None
    coverage: float | None = None
    utility: float | None = None  # the balanced accuracy of a classifier fitted on samples alone
    real_utility: float | None = None  # of one fitted on real images
    chance_utility: float | None = None
    by_class: dict[str, dict[str, Any]] = Field({}, repr=False)

    @property
    def distance_text(self) -> str:
        """Returns the distance as text, with its extractor, its sample count and the floor."""
        name = "FID" if self.extractor == "inception" else "Fréchet distance"
        return (
            f"{name} {figure(self.frechet)} ({self.extractor}, {self.samples:,} "
            f"samples; real images score {figure(self.floor)})"
        ) + f", with {self.shared_images:,} images in both sets" * bool(self.shared_images)

    @property
    def utility_text(self) -> str:
        if self.chance_utility is None:  # an earlier release's figure, which was not balanced
            return ""
        return (
            "A linear classifier on DINOv2's features has a balanced accuracy of "
            f"{self.utility:.0%} on held-out images if it is fitted on samples alone, and "
            f"{self.real_utility:.0%} if on real images. Chance gives {self.chance_utility:.0%}. "
            "`wgan utility` trains a whole network on pixels, so its figures differ."
        )

    @property
    def membership_text(self) -> str:
        if self.membership_auc is None or not self.membership_auc_interval:
            return ""
        (low, high), stronger = self.membership_auc_interval, self.calibrated_membership_auc
        return (
            "The nearest sample tells training images from held-out ones with an AUC of "
            f"{self.membership_auc:.2f} ({low:.2f} to {high:.2f}), where chance gives 0.5."
        ) + (f" The calibrated attack has an AUC of {stronger:.2f}." if stronger else "")

    @property
    def other_figures(self) -> dict[str, str]:
        shares = {name: getattr(self, name) for name in ("precision", "recall", "density")}
        shares["k-NN coverage"] = self.coverage  # `coverage` alone is a check's name
        return {
            "distance, 95% interval": " to ".join(map(figure, self.frechet_interval)),
            "KID": f"{figure(self.kid)} ± {figure(self.kid_error)}",
            **{name: figure(share) for name, share in shares.items()},
        }


class Skipped(Result):
    """A file that was not used, and why."""

    path: str
    reason: str
    kind: str = ""  # such as "duplicate" or "excluded"; most reasons have none


class DataSummary(Result):
    """The data that a run used: its counts, shape, classes and skipped files."""

    used: int
    train: int
    held_out: int
    shape: tuple[int, int, int]
    labels: dict[str, int]  # each class's number of images
    fingerprint: str
    skipped: list[Skipped] = Field(repr=False)
    skip_counts: dict[str, int] = {}  # by reason, in place of `skipped` outside the work folder
    warnings: list[str] = []
    drift: dict[str, float | None] | None = None  # by property, since the served model's data

    @property
    def skip_reasons(self) -> str:
        counts = self.skip_counts or skip_counts([file.to_dict() for file in self.skipped])
        return ", ".join(f"{n:,} × {reason}" for reason, n in list(counts.items())[:_MOST_REASONS])


class Training(Result):
    """A summary of how the model was trained."""

    steps: int
    resumed_from_step: int
    interventions: list[str]
    total_steps: int | None = None  # with those of the models that it started from
    started_from: str | None = None
    seconds: float | None = None
    run_key: str | None = None


def _first_few(names: list[str]) -> list[str]:
    more = len(names) - _MOST_CLASSES_NAMED
    shown = [progress.escape_controls(name[:80]) for name in names[:_MOST_CLASSES_NAMED]]
    return shown + [f"and {more:,} more"] * (more > 0)


class Assessment(Result):
    """The gate's verdict with its checks and metrics, as a manifest holds them too."""

    verdict: Literal["blessed", "blocked"]
    metrics: Metrics
    checks: list[Check]
    turned_off: list[str]
    classes: list[ClassRow] = []
    grade: str | None = None
    copies: list[str] = Field([], repr=False)  # the samples that copy a training image
    warnings: list[str] = []

    @field_validator("checks", mode="before")
    @classmethod
    def _as_stored(cls, checks: list[Any]) -> list[Any]:
        return [Check.read(check) if isinstance(check, dict) else check for check in checks]

    @property
    def blessed(self) -> bool:
        return self.verdict == "blessed"

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if check.status == "failed"]

    @property
    def near_limit(self) -> list[str]:
        """Returns the names of the checks that decided the verdict only narrowly.

        For a blocked model, they are the failed checks, if all of those only just failed.
        """
        if not self.blessed:
            is_narrow = all(check.is_near_limit for check in self.failed)
            return [check.name for check in self.failed if is_narrow]
        return [check.name for check in self.checks if check.is_near_limit]

    @property
    def is_doubtful(self) -> bool:
        """Returns whether a blessed model deserves a second look, being near a limit or rough."""
        return self.blessed and bool(self.near_limit or self.grade == "rough")

    @property
    def findings(self) -> list[str]:
        """Returns the sentences that go below the headline."""
        metrics, count = self.metrics, len(self.copies)
        grade = self.grade and (
            f"{self.grade.capitalize()} means that {_GRADES[self.grade]}: a classifier tells them "
            f"from held-out images with an AUC of {metrics.grade_auc:.2f}, where chance gives 0.5."
        )
        copies = count and (
            f"A training image is copied in {count:,} of the samples, such as "
            f"{private(self.copies[0])}. `copies` in --json lists them."
        )
        distance = metrics.frechet is not None and metrics.distance_text
        sentences = grade, distance, copies, metrics.membership_text, metrics.utility_text
        return [sentence for sentence in sentences if sentence]

    @property
    def loosened(self) -> list[str]:
        return [check.name for check in self.checks if check.is_loosened]

    @property
    def not_judged(self) -> list[str]:
        return [row.name for row in self.classes if row.status == "not_judged"]

    @property
    def gravest_classes(self) -> list[ClassRow]:
        """Returns the classes, with the failed ones first and the passed ones last."""
        return sorted(self.classes, key=lambda row: row.status)

    @property
    def headline(self) -> str:
        failed = ", ".join(check.name for check in self.failed)
        sentences = [
            f"{'Blessed' if self.blessed else f'Blocked by {failed}'}{self._consequence()}."
        ]
        sentences += [f"Grade: {self.grade}."] * bool(self.grade)
        loss, error = self.metrics.difference, self.metrics.difference_error
        if self.blessed and loss and error and loss > BEYOND_NOISE * error:
            sentences.append(f"It is worse than {self._rival()}, by {loss:.3g}.")
        asides = {
            "Near its limit": self.near_limit,
            "Loosened": self.loosened,
            "Turned off": self.turned_off,
            "Classes not judged": _first_few(self.not_judged),
        }
        sentences += [f"{what}: {', '.join(names)}." for what, names in asides.items() if names]
        return " ".join(sentences)

    def _rival(self) -> str:
        return "the served model"

    def _consequence(self) -> str:
        return ""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.headline}>"

    __str__ = __repr__


class Judgement(Assessment, Shown):
    """The gate's verdict, with the path of its HTML report."""

    report: str  # the HTML file

    def _repr_html_(self) -> str:
        grid = getattr(self, "sample_grid", None)
        return self._in_notebook(
            "Judgement", storage.read(grid) if grid and storage.is_file(grid) else None
        )


class RunRecord(Judgement):
    """The record of one run of the whole pipeline, on this machine or on Kubeflow."""

    run_id: str
    pushed_version: int | None
    staged: str | None = None  # the run's id, if it staged its model for approval
    why_not_pushed: str | None
    baseline_version: int | None
    model: str | None  # the pushed version's folder
    candidate: str | None  # the SavedModel that was judged
    sample_grid: str | None
    training: Training
    data: DataSummary
    config: dict[str, Any]
    versions: dict[str, str]
    code_version: str
    runner: str
    kubeflow_run: str | None = None
    input_key: str | None = None  # of everything that decides the result
    unchanged: bool = False  # it only repeats the run before it
    ended_at: str | None = None

    def _consequence(self) -> str:
        if self.pushed_version:
            return f", and pushed as version {self.pushed_version}"
        if self.staged:
            return ", and staged for approval"
        because = f", because {self.why_not_pushed}" if self.blessed else ""
        return f". Nothing was pushed{because}"

    def repeated(self, run_id: str, why_not: str | None, warnings: list[str]) -> "RunRecord":
        """Returns the record of a later run that had nothing new to do."""
        training = self.training.model_copy(update={"resumed_from_step": self.training.steps})
        changes = {
            "run_id": run_id,
            "unchanged": True,
            "ended_at": now(),
            "pushed_version": None,
            "model": None,
            "why_not_pushed": why_not,
            "staged": None,
            "training": training,
            "warnings": warnings,
        }
        return self.model_copy(update=changes)

    def relocated(self, new_path: Callable[[str], str]) -> "RunRecord":
        """Returns a copy with its artifacts' paths as they will be once the run has ended."""
        paths = {key: getattr(self, key) for key in ("candidate", "report", "sample_grid")}
        return self.model_copy(update={key: old and new_path(old) for key, old in paths.items()})
