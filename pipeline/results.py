"""The results of the commands other than `run`."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from components.report import wording
from components.results import Judgement, Metrics, Result

if TYPE_CHECKING:
    from numpy import ndarray as Pixels
else:
    Pixels = Any  # importing NumPy would double the time of `import wgan`


class Shown(Result):
    """A notebook draws it with the macro of its name in components/report/notebook.html."""

    def _repr_html_(self) -> str:
        from components.report import notebook

        return notebook.render(type(self).__name__, self)


class GateResult(Judgement):
    def _rival(self) -> str:
        return "the baseline"


class Score(Shown):
    metrics: Metrics
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<Score: {wording.distance(self.metrics)}>"

    __str__ = __repr__


class Samples(Shown):
    model: str
    images: int  # how many
    out: str | None
    manifest: str | None = None  # of a folder
    warnings: list[str] = Field([])
    labels: list[str] | None = Field(None, exclude=True, repr=False)  # of each of `pixels`
    pixels: Pixels | None = Field(None, exclude=True, repr=False)  # uint8 [n, H, W, C], if no `out`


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


class Version(Result):
    version: int
    model: str
    report: str | None  # without its pictures of the data
    withdrawn: bool
    pushed_at: str | None
    run_id: str | None
    replaces: int | None
    restores: int | None
    approved_by: str | None
    approved_at: str | None
    metrics: Metrics

    @property
    def notes(self) -> str:
        notes = [f"restores {self.restores}"] * bool(self.restores)
        approval = f"approved by {self.approved_by}" if self.approved_by else ""
        return ", ".join(notes + ["rolled back"] * self.withdrawn) or approval


class Staged(Result):
    run_id: str
    model: str
    report: str | None
    staged_at: str
    baseline_version: int | None
    obstacle: str | None  # why it cannot be promoted
    metrics: Metrics


class Rejection(Shown):
    run_id: str | None  # these are None if its record is damaged
    reason: str | None
    rejected_by: str | None
    rejected_at: str | None

    @property
    def headline(self) -> str:
        return (
            f"The model of run {self.run_id} is rejected, and no run will stage or push it again."
        )


class Promotion(Shown):
    run_id: str
    pushed_version: int
    model: str
    replaces: int | None
    approved_by: str
    approved_at: str

    @property
    def headline(self) -> str:
        return (
            f"The model of run {self.run_id} is served as version {self.pushed_version}, approved "
            f"by {self.approved_by}."
        )


class PastRun(Result):
    run_id: str
    runner: str
    verdict: str
    blocked_by: list[str]
    baseline_version: int | None
    pushed_version: int | None
    why_not_pushed: str | None
    staged: str | None
    decision: str | None  # on its staged model, such as `promoted as 3`
    unchanged: bool
    data_fingerprint: str
    metrics: Metrics
    report: str

    @property
    def outcome(self) -> str:
        if self.blocked_by:
            return f"blocked by {', '.join(self.blocked_by)}"
        if self.pushed_version:
            return f"pushed as {self.pushed_version}"
        if self.staged:
            return self.decision or "staged"
        return "unchanged" if self.unchanged else "blessed, not pushed"


class Policy(Result):
    approval: bool
    keep: int
    follows_rollback: bool  # models then wait for approval too, until one is promoted


class Status(Shown):
    serving: str
    policy: Policy = Field(repr=False)
    served_version: int | None
    model: str | None
    versions: list[Version] = Field(repr=False)  # oldest first, like the runs
    staged: list[Staged] = Field(repr=False)  # those that wait for approval
    rejected: list[Rejection] = Field(repr=False)
    runs: list[PastRun] = Field(repr=False)
    warnings: list[str]  # of damaged versions, and numbered folders that are not ours


class Rollback(Shown):
    version: int  # the new one
    model: str
    restored_version: int
    withdrawn_versions: list[int]

    @property
    def headline(self) -> str:
        return (
            f"The model of version {self.restored_version} is served again, "
            f"as version {self.version}."
        )
