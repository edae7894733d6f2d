"""What the commands on a serving folder give."""

import contextlib
from datetime import datetime

from pydantic import Field

from components.results import Metrics, Result, Shown


class KeptVersion(Result):
    """One version that the serving folder keeps, as `wgan status` lists it."""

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


class StagedModel(Result):
    """A model that waits for approval, as `wgan status` lists it."""

    run_id: str
    model: str
    report: str | None
    staged_at: str
    baseline_version: int | None
    obstacle: str | None  # why it cannot be promoted
    metrics: Metrics


class Rejection(Shown):
    """The record of a staged model that a person rejected."""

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
    """The result of promoting a staged model to a served version."""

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


OUTCOMES = ("failed", "blocked", "pushed", "staged", "unchanged", "blessed")


class PastRun(Result):
    """The summary of one past run. The defaults are those of a run that failed."""

    run_id: str
    runner: str
    verdict: str = "failed"
    error: str | None = None
    grade: str | None = None
    blocked_by: list[str] = Field(default_factory=list)
    baseline_version: int | None = None
    pushed_version: int | None = None
    why_not_pushed: str | None = None
    staged: str | None = None
    decision: str | None = None  # on its staged model, such as `promoted as 3`
    unchanged: bool = False
    data_fingerprint: str = ""
    metrics: Metrics = Field(default_factory=Metrics)
    warning_count: int = 0
    report: str | None = None
    ended_at: str | None = None  # not recorded before 0.4.0
    seconds: float | None = None

    @property
    def started_at(self) -> str | None:
        """Returns the start time from the run's id, or None for an id that does not begin with one.

        A pipeline of the user's own may give such an id.
        """
        with contextlib.suppress(ValueError):
            return datetime.strptime(f"{self.run_id[:15]}Z", "%Y%m%d-%H%M%S%z").isoformat()
        return None

    @property
    def time(self) -> str | None:
        return self.ended_at or self.started_at

    @property
    def kind(self) -> str:
        """Returns how the run ended, as one of OUTCOMES."""
        holds = self.error, self.blocked_by, self.pushed_version, self.staged, self.unchanged, True
        return next(kind for kind, is_so in zip(OUTCOMES, holds, strict=True) if is_so)

    @property
    def outcome(self) -> str:
        if self.error:
            return "failed"
        if self.blocked_by:
            return f"blocked by {', '.join(self.blocked_by)}"
        if self.pushed_version:
            return f"pushed as {self.pushed_version}"
        if self.staged:
            return self.decision or "staged"
        return "unchanged" if self.unchanged else "blessed, not pushed"


class PolicyStatus(Result):
    """The serving folder's policy, as `wgan status` shows it."""

    approval: bool
    keep: int
    follows_rollback: bool  # models then wait for approval too, until one is promoted


class Status(Shown):
    """What a serving folder serves, keeps and has staged, and how its last runs went."""

    serving: str
    policy: PolicyStatus = Field(repr=False)
    served_version: int | None
    model: str | None
    versions: list[KeptVersion] = Field(repr=False)  # oldest first, like the runs
    staged: list[StagedModel] = Field(repr=False)  # those that wait for approval
    rejected: list[Rejection] = Field(repr=False)
    runs: list[PastRun] = Field(repr=False)
    warnings: list[str]  # of damaged versions, and numbered folders that are not ours


class Rollback(Shown):
    """The result of serving an earlier version's model again."""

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
