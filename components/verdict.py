"""Checks, and the verdict that they add up to."""

import math
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from components.io import deletion, storage
from components.io.text import figure

FORMAT = 1
FILE_NAME = "verdict.json"
BLESSED, NOT_BLESSED = "BLESSED", "NOT_BLESSED"  # TFX's marker files
INFRA_BLESSED, INFRA_NOT_BLESSED = "INFRA_BLESSED", "INFRA_NOT_BLESSED"
BEYOND_NOISE = 2  # standard errors, from which one model is called worse or better than another
_WARNING = "Warning: "  # began the message of a check that `warns`, before 0.4.0
_NEAR = 0.8  # of the way to a limit


@dataclass(frozen=True)
class Check:
    """The result of one of the gate's checks: its status, value, limit and message."""

    name: str
    status: Literal["passed", "failed", "not_run"]
    value: float | None
    limit: float | None
    message: str
    warns: bool = False  # a pass that the user should know of
    is_near_limit: bool = False
    is_loosened: bool = False  # a setting lets through what the default would not

    @classmethod
    def read(cls, stored: dict[str, Any]) -> "Check":
        """Builds a check from its stored JSON, of this release or an earlier one."""
        if "warns" in stored:
            return cls(**stored)
        message = stored["message"]  # before 0.3.0, only this told
        is_near = message.startswith(f"{_WARNING}the {stored['name']} check is near its limit.")
        return cls(**stored, warns=message.startswith(_WARNING), is_near_limit=is_near)

    @classmethod
    def failed(cls, name: str, message: str) -> "Check":
        return cls(name, "failed", None, None, message)

    @classmethod
    def not_run(cls, name: str, message: str) -> "Check":
        return cls(name, "not_run", None, None, message)

    @classmethod
    def turned_off(cls, name: str) -> "Check":
        return cls.not_run(name, "Turned off by gate.skip.")

    @classmethod
    def at_most(
        cls, name: str, value: float, limit: float, saw: str, fix: str, near: float | None = None
    ) -> "Check":
        """Returns a check that passes if the value is at most the limit.

        It is near its limit from `near` on, which by default is most of the way from 0.
        """
        near = _NEAR * limit if near is None else near
        is_near = near < value < 2 * limit - near
        return cls.judged(name, value, limit, value <= limit, is_near, saw, fix)

    @classmethod
    def at_least(cls, name: str, value: float, limit: float, saw: str, fix: str) -> "Check":
        return cls.judged(
            name, value, limit, value >= limit, _NEAR * limit < value < limit / _NEAR, saw, fix
        )

    @classmethod
    def judged(
        cls, name: str, value: float, limit: float, holds: bool, is_near: bool, saw: str, fix: str
    ) -> "Check":
        """Returns a check that passes if it `holds`, and fails if a figure is not finite."""
        if not math.isfinite(value + limit):
            return cls.failed(name, "Its figure is NaN or infinite, so it cannot be judged.")
        is_near, figures = bool(is_near), (float(value), float(limit))
        if not holds:
            return cls(name, "failed", *figures, f"{saw} {fix}".strip(), is_near_limit=is_near)
        if is_near:
            saw = f"The {name} check is near its limit. {saw} {fix}".strip()
        return cls(name, "passed", *figures, saw, is_near, is_near)

    @property
    def figures(self) -> tuple[str, str]:
        """Returns the value and the limit as text, with enough digits to tell them apart."""
        shown = figure(self.value), figure(self.limit)
        for digits in range(4, 18):
            if shown[0] != shown[1] or self.value == self.limit:
                break
            shown = f"{self.value:,.{digits}g}", f"{self.limit:,.{digits}g}"
        return shown

    def loosened_if(self, is_loosened: bool) -> "Check":
        return replace(self, is_loosened=self.is_loosened or bool(is_loosened))


@dataclass(frozen=True)
class ClassRow:
    """The gate's result for one class."""

    name: str
    status: Literal["passed", "failed", "not_judged"]
    images: int  # real ones
    message: str
    grade: str | None = None


def nearest_its_limit(parts: list[Check]) -> Check:
    """Returns the part of a check to report: the worst failure, or else the narrowest pass."""

    def closeness(check: Check) -> tuple[bool, bool, float]:
        failed, value, limit = check.status == "failed", check.value or 0, check.limit or 0
        room = abs(limit - value) / max(abs(limit), abs(value), 1e-12)
        return failed, check.is_near_limit != failed, room if failed else -room

    return max(parts, key=closeness).loosened_if(any(part.is_loosened for part in parts))


@dataclass(frozen=True)
class Verdict:
    """The checks and metrics of one candidate, which is blessed if no check failed."""

    checks: list[Check]
    metrics: dict[str, Any] = field(default_factory=dict)
    turned_off: list[str] = field(default_factory=list)
    model_digest: str = ""  # the candidate that this verdict is about
    baseline_version: int | None = None
    knows_served: bool = True  # False in a pipeline without ServedModel
    classes: list[ClassRow] = field(default_factory=list)
    grade: str | None = None
    copies: list[str] = field(default_factory=list)  # the samples that copy a training image

    @property
    def blessed(self) -> bool:
        return not any(check.status == "failed" for check in self.checks)

    def joined(self, other: "Verdict") -> "Verdict":
        """Returns the verdict with a later step's checks in place of those it could not run."""
        checks = {check.name: check for check in self.checks}
        for check in other.checks:
            assert checks.get(check.name, check) is check or checks[check.name].status == "not_run"
            checks[check.name] = check
        turned_off = list(dict.fromkeys(self.turned_off + other.turned_off))
        return replace(self, checks=list(checks.values()), turned_off=turned_off)

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": "blessed" if self.blessed else "blocked",
            "metrics": self.metrics,
            "checks": [asdict(check) for check in self.checks],
            "turned_off": self.turned_off,
            "classes": [asdict(row) for row in self.classes],
            "grade": self.grade,
            "copies": self.copies,
        }

    def save(self, folder: str) -> None:
        storage.write_json(storage.join(folder, FILE_NAME), {"format": FORMAT, **asdict(self)})

    def mark(self, folder: str, yes: str, no: str) -> None:
        """Writes the marker file `yes` if blessed and `no` if not, and removes the other.

        TFX gives a folder out again once its metadata is lost, so the other may be there.
        """
        marker, other = (yes, no) if self.blessed else (no, yes)
        deletion.remove(deletion.by_name(storage.join(folder, other), other))
        storage.write(storage.join(folder, marker), b"")

    @classmethod
    def load(cls, folder: str) -> "Verdict":
        stored = storage.read_versioned(storage.join(folder, FILE_NAME), FORMAT)
        del stored["format"]
        stored["checks"] = [Check.read(check) for check in stored["checks"]]
        stored["classes"] = [ClassRow(**row) for row in stored.get("classes", ())]
        return cls(**stored)
