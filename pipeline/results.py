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
    pass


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
    pixels: Pixels | None = Field(None, exclude=True, repr=False)  # uint8 [n, H, W, C], if no `out`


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
    withdrawn: bool
    pushed_at: str | None
    run_id: str | None
    replaces: int | None
    restores: int | None
    metrics: Metrics

    @property
    def notes(self) -> str:
        notes = [f"restores {self.restores}"] * bool(self.restores)
        return ", ".join(notes + ["rolled back"] * self.withdrawn)


class PastRun(Result):
    run_id: str
    runner: str
    verdict: str
    blocked_by: list[str]
    baseline_version: int | None
    pushed_version: int | None
    why_not_pushed: str | None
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
        return "unchanged" if self.unchanged else "blessed, not pushed"


class Status(Shown):
    serving: str
    served_version: int | None
    model: str | None
    versions: list[Version] = Field(repr=False)  # oldest first, like the runs
    runs: list[PastRun] = Field(repr=False)
    warnings: list[str]  # of damaged versions, and numbered folders that are not ours


class Rollback(Shown):
    version: int  # the new one
    model: str
    restored_version: int
    withdrawn_versions: list[int]
