"""Puts pydantic's findings into the config's own words."""

import difflib
import reprlib
from collections import defaultdict

import pydantic
from pydantic_core import ErrorDetails

from pipeline.config import Config
from trainer.settings import Section


def _known_keys() -> list[str]:
    keys = list(Config.model_fields)
    for name, field in Config.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, Section):
            keys += [f"{name}.{key}" for key in field.annotation.model_fields]
    return keys


def _nearest(key: str) -> str | None:
    def likeness(known: str) -> float:
        typed, meant = key.split(".")[-1], known.split(".")[-1]
        same_section = key.split(".")[:-1] == known.split(".")[:-1]
        return difflib.SequenceMatcher(None, typed, meant).ratio() + 0.15 * same_section

    best = max(_known_keys(), key=likeness)
    return best if likeness(best) > 0.65 else None


def _sentence(key: str, details: list[ErrorDetails]) -> str:
    kind, given = details[0]["type"], reprlib.repr(details[0]["input"])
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


def explain(error: pydantic.ValidationError, origin: str) -> str:
    by_key: dict[str, list[ErrorDetails]] = defaultdict(list)
    for detail in error.errors():  # a value that may be a number or `auto` is reported for each
        by_key[".".join(map(str, detail["loc"][:2]))].append(detail)
    sentences = [_sentence(key, details) for key, details in by_key.items()]
    return f"In {origin}: " + "\n  ".join(sentences)
