"""Puts pydantic's findings into the config's own words."""

import difflib
import functools
import reprlib
from collections import defaultdict
from typing import Any, get_args

import pydantic
from pydantic_core import ErrorDetails

from components.io import credentials
from pipeline.config import Config
from trainer.common.names import private
from trainer.settings import Section

_MOST_SHOWN = 20


@functools.cache
def _known_keys(section: Any = Config) -> list[str]:
    keys = list(section.model_fields)
    for name, field in section.model_fields.items():
        for kind in (field.annotation, *get_args(field.annotation)):
            if Section in getattr(kind, "__mro__", ()):
                keys += [f"{name}.{key}" for key in _known_keys(kind)]
    return keys


def _nearest(key: str) -> str | None:
    def likeness(known: str) -> float:
        typed, meant = key.split(".")[-1], known.split(".")[-1]
        same_section = key.split(".")[:-1] == known.split(".")[:-1]
        return difflib.SequenceMatcher(None, typed, meant).ratio() + 0.15 * same_section

    best = max(_known_keys(), key=likeness)
    return best if likeness(best) > 0.65 else None


def _shown(key: str, value: Any) -> str:
    if key.split(".")[0] in ("webhook", "beam"):
        return "not shown here, as it may be secret"
    shown = reprlib.repr(credentials.scrubbed(value))
    return private(shown) if key in ("data", "data.exclude") else shown


def _sentence(key: str, details: list[ErrorDetails]) -> str:
    kind, given = details[0]["type"], _shown(key, details[0]["input"])
    if kind == "extra_forbidden":
        nearest = _nearest(key)
        hint = f"Did you mean {nearest}?" if nearest else "docs/configuration.md lists them."
        return f"{key} is not a setting. {hint}"
    if kind == "missing":
        return f"{key} is required."
    if kind == "model_type":
        example = "path: ..." if key == "data" else "key: value"
        return f"{key} is {given}, but should be a section such as `{key}: {{{example}}}`."
    if kind == "string_pattern_mismatch":
        return f"{key} is {given}, but should be up to 63 letters, digits, dots, - and _."
    messages = [detail["msg"].removeprefix("Value error, ") for detail in details]
    if "should " not in messages[0]:
        return f"{messages[0]}."
    wanted = dict.fromkeys(m.split("should ", 1)[-1].split(", unable")[0] for m in messages)
    return f"{key} is {given}, but should {' or '.join(wanted).replace(' or be ', ' or ')}."


def _key(detail: ErrorDetails) -> str:
    """Without the list positions and the names of a union's members that pydantic adds."""
    parts, known = [str(part)[:80] for part in detail["loc"]], _known_keys()
    if detail["type"] != "extra_forbidden":
        while len(parts) > 1 and ".".join(parts) not in known:
            parts.pop()
    return ".".join(parts)


def sentences(error: pydantic.ValidationError) -> list[str]:
    """Returns one sentence for each setting that pydantic refused, up to a limit."""
    by_key: dict[str, list[ErrorDetails]] = defaultdict(list)
    for detail in error.errors():  # a value that may be a number or `auto` is reported for each
        by_key[_key(detail)].append(detail)
    return [_sentence(key, details) for key, details in list(by_key.items())[:_MOST_SHOWN]]


def explain(origins: dict[str, str]) -> str:
    """Joins error sentences into one message, grouped by where each mistake was made.

    `origins` maps each sentence to that place.
    """
    return "\n".join(
        f"In {origin}: " + "\n  ".join(line for line in origins if origins[line] == origin)
        for origin in dict.fromkeys(origins.values())
    )
