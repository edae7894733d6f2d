"""Builds a Config from a YAML file or a data path, and `--set` overrides."""

import copy
import os
import re
from collections.abc import Sequence
from typing import Any

import pydantic
import yaml

from components import storage, text
from pipeline.config import Config
from pipeline.config.errors import explain
from trainer.errors import InputError

Tree = dict[str, Any]

_MAX_BYTES = 1 << 20
_PATHS = (("data", "path"), ("serving", "path"), ("gate", "weights"))
_FREE_TEXT = {
    "name", "path", "weights", "network", "args",
    "image", "root", "host", "namespace", "experiment", "schedule", "mount", "webhook",
}  # fmt: skip


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:  # YAML would let the second silently win
            name = str(key.value).lower()
            if name in seen:
                raise yaml.MarkedYAMLError(
                    problem=f"'{name}' is set twice", problem_mark=key.start_mark
                )
            seen.add(name)
        return super().construct_mapping(node, deep)


# YAML 1.1 reads 1e-4 as text, 010 as eight, 1:30 as ninety and 2024-01-01 as a date.
_Loader.yaml_implicit_resolvers = {
    first: [r for r in resolvers if not r[0].endswith((":int", ":float", ":timestamp"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:int", re.compile(r"-?(0|[1-9]\d*)$"), None)
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"-?(\d+\.\d*|\.\d+|\d+(?=[eE]))([eE][-+]?\d+)?$"), None
)


def is_config_file(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def load(
    data_or_config: str, overrides: Sequence[str] = (), defaults: Tree | None = None
) -> Config:
    if is_config_file(data_or_config):
        tree, origin = _read(data_or_config), data_or_config
    else:
        tree, origin = copy.deepcopy(defaults or {}), "the settings"
        tree.setdefault("data", {})["path"] = data_or_config
    return from_tree(tree, overrides, origin)


def from_tree(tree: Tree, overrides: Sequence[str], origin: str) -> Config:
    for override in overrides:
        _apply(tree, override)
    _anchor_paths(tree, os.getcwd())
    tree.setdefault("data", {})
    try:
        return Config.model_validate(tree)
    except pydantic.ValidationError as error:
        raise InputError(explain(error, origin)) from None


def _read(path: str) -> Tree:
    file = storage.stat(path)
    if file is None:
        raise InputError(f"{path} does not exist. `wgan init DATA` writes a config.")
    if file.size > _MAX_BYTES:
        raise InputError(f"{path} is past the limit of 1 MB for a config.")
    tree = _parse(text.decode(storage.read(path)).replace("\xa0", " "), path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} should hold settings, at least `data: {{path: FOLDER}}`.")
    tree = {str(key).lower(): value for key, value in tree.items() if value is not None}
    for name, section in tree.items():
        if isinstance(section, dict):
            tree[name] = {str(k).lower(): _tidy(str(k).lower(), v) for k, v in section.items()}
    _anchor_paths(tree, os.path.dirname(path if storage.is_remote(path) else os.path.abspath(path)))
    return tree


def _parse(content: str, origin: str) -> Any:
    # YAML allows no tab between tokens, but people leave them at line ends and after colons.
    content = re.sub(r"[ \t]+$|(?<=:)\t+", " ", content, flags=re.MULTILINE)
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}," if error.problem_mark else ""
        hint = " Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else ""
        raise InputError(f"{origin}{line} is not valid YAML: {error.problem}.{hint}") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{origin} is not valid YAML: {str(error).splitlines()[0]}.") from None


def _tidy(key: str, value: Any) -> Any:
    return value.lower() if isinstance(value, str) and key not in _FREE_TEXT else value


def _apply(tree: Tree, override: str) -> None:
    name, equals, raw = override.partition("=")
    *sections, key = name.strip().lower().split(".")
    if not equals or not key or len(sections) > 1:
        raise InputError(
            f"--set {override}: write it as section.key=value, such as train.steps=500."
        )
    if sections and tree.get(sections[0]) is None:
        tree[sections[0]] = {}
    target = tree[sections[0]] if sections else tree
    if not isinstance(target, dict):
        raise InputError(f"--set {override}: {sections[0]} is not a section of settings.")
    is_text = key in _FREE_TEXT - {"args"} and raw != "null"
    target[key] = raw if is_text else _tidy(key, _parse(raw, f"--set {override}"))
    if (sections, key) == (["train"], "minutes"):  # or the file's steps would overrule it
        target.pop("steps", None)


def _anchor_paths(tree: Tree, folder: str) -> None:
    for name, key in _PATHS:
        section = tree.get(name)
        path = section.get(key) if isinstance(section, dict) else None
        if type(path) in (str, int) and (path := str(path)) and not storage.is_remote(path):
            joined = storage.join(folder, os.path.expanduser(path))
            tree[name][key] = joined if storage.is_remote(joined) else os.path.normpath(joined)
