"""The `data` check: is this still the data that the served model learned from?"""

from dataclasses import dataclass
from typing import Literal

from components.settings import GateSettings
from components.verdict import WARNING, Check


@dataclass(frozen=True)
class Change:
    served_version: int
    images_before: int
    images_now: int
    vanished_classes: list[str]
    drifts: dict[str, float]


def judge(change: Change, settings: GateSettings) -> Check:
    worst, drift = max(change.drifts.items(), key=lambda item: item[1])
    faults = []
    lost = (change.images_before - change.images_now) / change.images_before
    if lost > 0 and lost >= settings.max_data_loss:
        faults.append(f"{change.images_now:,} images are left of {change.images_before:,}")
    if change.vanished_classes:
        more = len(change.vanished_classes) - 5
        names = ", ".join(change.vanished_classes[:5]) + (f" and {more} more" if more > 0 else "")
        faults.append(f"no images are left of {names}")
    if drift > settings.max_drift:
        faults.append(f"their {worst} has drifted by {drift:.2f}")

    since = f"Since version {change.served_version} was trained"
    status: Literal["passed", "failed"] = "passed"
    if warns := not faults and drift > settings.warn_drift:
        message = f"{WARNING}{since.lower()}, the images' {worst} has drifted by {drift:.2f}."
    elif not faults:
        message = f"{since}, there is no notable drift ({change.images_now:,} images)."
    elif settings.accept_data_change == change.served_version:
        message = f"{since}, {'; '.join(faults)}. Accepted by gate.accept_data_change."
    else:
        status = "failed"
        message = (
            f"{since}, {'; '.join(faults)}. Check the data's source. If the change is meant, set "
            f"gate.accept_data_change={change.served_version}; for another model, set another name."
        )
    check = Check("data", status, drift, settings.max_drift, message, warns)
    is_accepted = bool(faults) and status == "passed"
    return check.loosened_if(is_accepted or settings.raises("max_drift", "max_data_loss"))
