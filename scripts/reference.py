"""The manual's reference tables, from the settings and the commands. `make docs` inserts them."""

import ast
import inspect
import itertools
import json
from collections.abc import Iterator

import click
from pydantic import BaseModel

from pipeline.config import Config
from wgan.__main__ import main


def settings(section: str) -> None:
    """Prints a row for each setting, with the docstring that follows it in the source."""
    model = Config.model_fields[section].annotation
    assert isinstance(model, type) and issubclass(model, BaseModel)
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    print("\n| setting | default | meaning |\n| --- | --- | --- |")
    for field, after in itertools.pairwise([*definition.body, None]):
        match field, after:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                default = _shown(model.model_fields[name].default)
                print(f"| `{section}.{name}` | {default} | {' '.join(text.split())} |")
            case ast.AnnAssign(ast.Name(name)), _:
                raise SystemExit(f"Give {section}.{name} a docstring, on the line after it.")
    print()


def _shown(default: object) -> str:
    if isinstance(default, str):
        return f"`{default}`"
    return json.dumps(default) if isinstance(default, int | float) else ""


def _commands(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    context = click.Context(group)
    for name in group.list_commands(context):
        if isinstance(command := group.get_command(context, name), click.Group):
            yield from _commands(command, f"{path} {name}")
        elif command:
            yield f"{path} {name}", command


def _options(command: click.Command) -> list[tuple[str, str]]:
    options = (one for one in command.params if isinstance(one, click.Option))
    records = ((one, one.get_help_record(click.Context(command))) for one in options)
    return [(record[0].replace("|", ", "), one.help or "") for one, record in records if record]


def commands() -> None:
    """Prints each command with its own options, and then the options that many of them share."""
    found = dict(_commands(main, "wgan"))
    every = [option for command in found.values() for option in _options(command)]
    shared = [option for option in dict.fromkeys(every) if every.count(option) > 3]
    print("\n| command | what it does | its own options |\n| --- | --- | --- |")
    for name, command in found.items():
        usage = " ".join([name, *command.collect_usage_pieces(click.Context(command))[1:]])
        own = (
            f"`{flag}`: {text}" for flag, text in _options(command) if (flag, text) not in shared
        )
        print(f"| `{usage}` | {command.get_short_help_str(200)} | {'<br>'.join(own)} |")
    print("\n| shared option | meaning |\n| --- | --- |")
    for flag, text in shared:
        print(f"| `{flag}` | {text} |")
    print()
