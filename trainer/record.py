"""The training record: one JSON object per line. docs/training.md lists the events."""

import json
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

FORMAT = 1
FILE_NAME = "record.jsonl"

Event = dict[str, Any]


def finite_or_none(value: Any) -> Any:
    """Returns the same structure with None for NaN and infinity, which JSON cannot hold."""
    if isinstance(value, dict):
        return {key: finite_or_none(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite_or_none(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    return value


def encode(events: Iterable[Event]) -> bytes:
    """Returns the events as JSON Lines."""
    return "".join(json.dumps(finite_or_none(event)) + "\n" for event in events).encode()


@dataclass(frozen=True)
class Record:
    """Holds the events of a training run that has ended."""

    events: list[Event]

    @classmethod
    def decode(cls, content: bytes) -> "Record":
        """Parses JSON Lines, and raises ValueError unless they record a run that has ended."""
        events = [json.loads(line) for line in content.splitlines() if line.strip()]
        kinds = [event.get("event") if isinstance(event, dict) else None for event in events]
        if None in kinds or kinds[:1] != ["start"] or kinds[-1] != "end":
            raise ValueError("it does not run from a start to an end")
        if events[0].get("format", math.inf) > FORMAT:
            raise ValueError("a newer wgan-pipeline wrote it")
        return cls(events)

    @property
    def start(self) -> Event:
        return self.events[0]

    @property
    def end(self) -> Event:
        return self.events[-1]

    @property
    def lineage(self) -> str:
        """Returns a clause that names the model this one started from, or "" if there is none."""
        if not (source := self.start.get("started_from")):
            return ""
        total = self.start["earlier_steps"] + self.end["step"]
        return f"; it started from {source}, and has had {total:,} steps in all"

    @property
    def interventions(self) -> list[Event]:
        return [event for event in self.events if event["event"] == "intervention"]

    def kept(self, kind: str) -> list[Event]:
        """Returns the events of that kind, without the stretches that a recovery threw away."""
        kept: list[Event] = []
        for event in self.events:
            if event["event"] == kind:
                kept.append(event)
            elif "back_to_step" in event:
                kept = [earlier for earlier in kept if earlier["step"] <= event["back_to_step"]]
        return kept
