"""What the last release's docs showed still exists, or the changelog gives the way on."""

import inspect
import json
import pkgutil
from pathlib import Path

import click
import pytest

import wgan
from pipeline.config import errors
from tests.released.documented import names_in
from tests.support import ROOT
from wgan.__main__ import main

RELEASED = json.loads(Path(__file__).with_name("documented.json").read_text())
NEWEST_CHANGES = (ROOT / "CHANGELOG.md").read_text().split("\n## ")[1]


def is_importable(name):
    try:
        return bool(pkgutil.resolve_name(name))
    except (ImportError, AttributeError):
        return False


def is_command(line):
    command = main
    for word in line.split():
        if word.startswith("-"):
            options = command.get_params(click.Context(command))
            return any(word in option.opts for option in options)
        if not (command := command.get_command(None, word)):
            return False
    return True


def is_argument(line):
    function, name = line.split()
    return name in inspect.signature(getattr(wgan, function, lambda: None)).parameters


EXISTS = {
    "arguments": is_argument,
    "imports": is_importable,
    "commands": is_command,
    "settings": errors._known_keys().__contains__,
}


@pytest.mark.parametrize("kind", EXISTS)
def test_a_released_name_exists_or_is_in_the_changelog(kind):
    gone = [name for name in RELEASED[kind] if not EXISTS[kind](name)]
    assert len(RELEASED[kind]) > 10
    assert [name for name in gone if name not in NEWEST_CHANGES] == []


@pytest.mark.parametrize("kind", EXISTS)
def test_todays_docs_show_only_what_exists(kind):
    assert [name for name in names_in(ROOT)[kind] if not EXISTS[kind](name)] == []


def test_a_name_that_is_gone_would_be_noticed():
    assert not (is_importable("trainer.errors") or is_command("run --fast") or is_command("fly"))
