"""Builds a Config from a YAML file, a dict or a data path, and the changes made to it."""

import contextlib
import copy
import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic

from components.io import storage, text
from components.settings import is_number
from pipeline.config import Config, errors
from pipeline.config.syntax import FREE_TEXT, parse
from trainer.common.errors import InputError
from trainer.settings import is_flag

Tree = dict[str, Any]
Source = str | os.PathLike[str] | Tree  # a config file, a path to images, or a config as a dict
Overrides = Sequence[str] | Mapping[str, Any]  # as `--set` takes them, or the API's `settings`

_MAX_BYTES = 1 << 20
_PATHS = ("data.path", "data.holdout", "serving.path", "gate.weights", "train.warm_start")
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


def is_config_file(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml"))


def load(source: Source, overrides: Overrides = (), defaults: Tree | None = None) -> Config:
    """Returns the Config for a YAML file, a dict or a data path, with the overrides applied.

    `defaults` apply only to a data path.
    """
    if isinstance(source, Mapping):
        tree: Tree = {}
        _change(tree, source, "the config")
        return from_tree(tree, overrides, "the config")
    if is_config_file(source := os.fspath(source)):
        return from_tree(_read(source), overrides, source)
    tree = copy.deepcopy(defaults or {})
    tree.setdefault("data", {})["path"] = source
    return from_tree(tree, overrides, "the settings")


def stated(source: str | Tree, overrides: Overrides, key: str) -> str | None:
    """Returns a top-level setting's text if it can be read, even from an invalid config."""
    tree: Tree = {}
    with contextlib.suppress(InputError):
        if isinstance(source, str):
            tree = _read(source) if is_config_file(source) else {}
        else:
            _change(tree, source, "")
        _change(tree, overrides, "")
    return value if isinstance(value := tree.get(key), str) else None


def from_tree(tree: Tree, overrides: Overrides, origin: str) -> Config:
    """Applies the overrides to a dict of settings, and validates it as a Config.

    The InputError says whether each mistake is in `origin` or in the overrides.
    """
    changed, option = copy.deepcopy(tree), "settings" if isinstance(overrides, Mapping) else "--set"
    _change(changed, overrides, option)
    if isinstance(config := _validated(changed), Config):
        return config
    # A mistake is the file's if the file has it without the overrides too.
    own = _validated(copy.deepcopy(tree))
    blamed = {line: origin if isinstance(own, list) and line in own else option for line in config}
    raise InputError(errors.explain(blamed))


def _validated(tree: Tree) -> Config | list[str]:
    _anchor_paths(tree, os.getcwd())
    try:
        return Config.model_validate({"data": {}} | tree)
    except pydantic.ValidationError as error:
        return errors.sentences(error)


def _read(path: str) -> Tree:
    file = storage.stat(path)
    if file is None:
        raise InputError(f"{path} does not exist. `wgan init DATA` writes a config.")
    if file.size > _MAX_BYTES:
        raise InputError(f"{path} is past the limit of 1 MB for a config.")
    tree = parse(text.decode(storage.read(path)).replace("\xa0", " "), path)
    if not isinstance(tree, dict):
        raise InputError(f"{path} should hold settings, at least `data: {{path: FOLDER}}`.")
    tree = {str(key).lower(): value for key, value in tree.items() if value is not None}
    for name, section in tree.items():
        if isinstance(section, dict):
            tree[name] = {str(k).lower(): _tidy(str(k).lower(), v) for k, v in section.items()}
    _anchor_paths(tree, os.path.dirname(path if storage.is_remote(path) else os.path.abspath(path)))
    return tree


def _tidy(key: str, value: Any) -> Any:
    if isinstance(value, str) and key not in FREE_TEXT:
        return _FLAGS.get(value.lower(), value.lower())
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _change(tree: Tree, overrides: Overrides, option: str) -> None:
    if not isinstance(overrides, Mapping):
        for override in overrides:
            _set(tree, *_parsed(override), f"{option} {_name_in(override)}")
        return
    flat: Tree = {}
    for name, value in overrides.items():  # {"train": {"steps": 5}} means {"train.steps": 5}
        is_section = isinstance(value, Mapping) and "." not in str(name)
        flat |= {f"{name}.{k}": v for k, v in value.items()} if is_section else {str(name): value}
    for name in sorted(flat, key=lambda name: name == "train.steps"):  # which replaces minutes
        _set(tree, name, flat[name], f"{name} in {option}")


def _name_in(override: str) -> str:
    """For messages, which never quote a value that may be secret."""
    return re.split(r"[=:\s]", override.strip())[0]


def _parsed(override: str) -> tuple[str, Any]:
    name, equals, raw = override.partition("=")
    if not equals:
        raise InputError(
            f"--set {_name_in(override)}: write it as section.key=value, such as train.steps=500."
        )
    key = name.strip().lower().split(".")[-1]
    is_list = key == "args" or (key == "exclude" and raw[:1] in ("[", ""))
    is_text = key in FREE_TEXT and not is_list and raw != "null"
    return name, raw if is_text else parse(raw, f"--set {_name_in(override)}", key)


def _set(tree: Tree, name: str, value: Any, origin: str) -> None:
    *sections, key = name.strip().lower().split(".")
    if not key or len(sections) > 1:
        raise InputError(f"{origin}: name the setting as section.key, such as train.steps.")
    if sections and tree.get(sections[0]) is None:
        tree[sections[0]] = {}
    target = tree[sections[0]] if sections else tree
    if not isinstance(target, dict):
        raise InputError(f"{origin}: {sections[0]} is not a section of settings.")
    target[key] = _tidy(key, value)
    if (sections, key) == (["train"], "minutes"):  # or the file's steps would overrule it
        target.pop("steps", None)


def _anchor_paths(tree: Tree, folder: str) -> None:
    for name, key in (setting.split(".") for setting in _PATHS):
        section = tree.get(name)
        path = section.get(key) if isinstance(section, dict) else None
        if (key == "warm_start" and is_flag(path)) or (key == "holdout" and is_number(path)):
            continue
        if type(path) in (str, int) and (path := str(path)):
            tree[name][key] = anchored(path, folder)


def anchored(path: str, folder: str = "") -> str:
    """Returns the path made absolute, from `folder` or the current one. A URL is left as it is.

    It then means the same to a worker with another current folder.
    """
    if storage.is_remote(path):
        return path
    joined = storage.join(folder or os.getcwd(), os.path.expanduser(path))
    return joined if storage.is_remote(joined) else os.path.normpath(joined)
