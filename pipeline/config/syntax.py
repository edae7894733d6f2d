"""YAML 1.2, in which 1e-4 is a number and 010 is ten, within limits that keep it quick."""

import itertools
import re
from collections.abc import Iterator
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, Event
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from trainer.common.errors import InputError
from trainer.common.names import private

# The settings whose values stay as they were typed, such as a folder named 007.
FREE_TEXT = {
    "name", "path", "weights", "network", "args", "exclude", "signature", "warm_start",
    "holdout", "group",
    "image", "root", "host", "namespace", "experiment", "schedule", "mount", "webhook",
}  # fmt: skip

_MAX_VALUES, _MAX_DEPTH = 10_000, 20
_BACKSLASHES = " In double quotes, a backslash starts an escape. Use single quotes, or none."
_HINTS = {
    "escape": _BACKSLASHES,
    "'\\t'": " Indent with spaces, not tabs.",
    "undefined alias": " Put quotes around a pattern that starts with *.",
}
_TAG = "tag:yaml.org,2002:"


def parse(content: str, origin: str, key: str = "") -> Any:
    """Parses YAML text as a whole config, or as the value of the setting `key`."""
    # YAML allows no tab between tokens, but people leave them at line ends and after colons.
    content = "\n".join(line.rstrip(" \t") for line in re.sub(r":\t+", ": ", content).split("\n"))
    try:
        _limit(_events(content), origin)
        reader = YAML(typ="safe", pure=True)
        root = reader.compose(content)
        if root is None:
            return None
        _limit(_expanded(root), origin)
        _prepare(root)
        if key in FREE_TEXT:
            _keep_as_typed(root)
        return reader.constructor.construct_document(root)
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        # What is taken for an alias is mostly a pattern of file names.
        problem = re.sub("(?<=alias )'.*", lambda name: private(name[0]), str(error.problem)[:300])
        hint = next((hint for words, hint in _HINTS.items() if words in problem), "")
        raise InputError(f"{origin}{line} is not valid YAML: {problem}.{hint}") from None
    except RecursionError:
        raise InputError(f"{origin} has an alias that stands for itself.") from None
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError) as error:
        problem = (str(error).splitlines() or [""])[0][:300]
        raise InputError(f"{origin} is not valid YAML: {problem}.") from None


def _events(content: str) -> Iterator[Event]:
    depth = 0  # each level slows every token below it
    for event in YAML(typ="safe", pure=True).parse(content):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        if depth > _MAX_DEPTH:
            problem = f"it is nested more than {_MAX_DEPTH} deep"
            raise MarkedYAMLError(problem=problem, problem_mark=event.start_mark)
        yield event


def _limit(values: Iterator[object], origin: str) -> None:
    if any(itertools.islice(values, _MAX_VALUES, None)):
        raise InputError(
            f"{origin} is past the limit of {_MAX_VALUES:,} values, counting what its aliases "
            "stand for."
        )


def _expanded(node: Node) -> Iterator[Node]:
    """A node comes once for each alias of it."""
    yield node
    if not isinstance(node, ScalarNode):
        for child in itertools.chain(*node.value) if isinstance(node, MappingNode) else node.value:
            yield from _expanded(child)


def _prepare(root: Node) -> None:
    for node in _expanded(root):
        if node.tag == f"{_TAG}timestamp":  # no setting is a date
            node.tag = f"{_TAG}str"
        seen = set()
        for key, value in node.value if isinstance(node, MappingNode) else ():
            if not isinstance(key, ScalarNode):
                raise MarkedYAMLError(problem="a key must be a word", problem_mark=key.start_mark)
            if (name := key.value.lower()) in seen:
                raise MarkedYAMLError(problem=f"'{name}' is set twice", problem_mark=key.start_mark)
            seen.add(name)
            if name in FREE_TEXT:
                _keep_as_typed(value)


def _keep_as_typed(value: Node) -> None:
    for node in value.value if isinstance(value, SequenceNode) else [value]:
        if isinstance(node, ScalarNode) and node.tag != f"{_TAG}null":
            node.tag = f"{_TAG}str"
