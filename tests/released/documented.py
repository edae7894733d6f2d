"""Lists the names that user docs show: imports, commands, options and settings.

Run it in a release's checkout: `PYTHONPATH=. python documented.py > documented.json`.
"""

import json
import re
from pathlib import Path

import click

from pipeline.config import errors
from wgan.__main__ import main

_NOT_FOR_USERS = {"architecture.md", "benchmarks.md", "speed.md"}
_PACKAGES = "wgan|pipeline|components|trainer"
_SECTIONS = "data|train|gate|serving|beam|kubeflow"
_SUFFIXES = r"\.(py|json|jsonl|ya?ml|md|lock|html|onnx|csv|npz|zip|org|io)$"


def _options(group):
    for name in group.list_commands(None) if isinstance(group, click.Group) else ():
        yield from (f"{name} {line}" for line in _options(group.get_command(None, name)))
    yield from (flag for option in group.params for flag in option.opts if flag.startswith("-"))


def names_in(checkout):
    pages = [checkout / "README.md", *checkout.glob("docs/*.md"), *checkout.glob("examples/*.*")]
    text = "\n".join(page.read_text() for page in pages if page.name not in _NOT_FOR_USERS)
    imports = set(re.findall(rf"(?<![\w./-])((?:{_PACKAGES})(?:\.[A-Za-z]\w*)+)", text))
    for module, names in re.findall(rf"^from ((?:{_PACKAGES})[\w.]*) import ([\w, ]+)", text, re.M):
        imports |= {f"{module}.{name}" for name in names.split(", ")}
    lines = re.findall(r"(?:^|`|&& )wgan ((?:kubeflow )?[a-z-]+)([^`#\n]*)", text, re.M)
    commands = {command for command, _ in lines if not command.startswith("-")}
    commands |= {
        f"{command} {option}"
        for command, rest in lines
        for option in re.findall(r"(?<![\w=-])--?[a-z][a-z-]*", rest.split("&&")[0])
    }
    settings = set(re.findall(rf"(?:`|--set[ =])((?:{_SECTIONS})\.[a-z_]+)", text))
    # Tables give these without their command or section.
    words = set(re.findall(r"-*\w[\w-]*", text))
    commands |= {line for line in _options(main) if line.split()[-1] in words}
    settings |= {key for key in errors._known_keys() if key.split(".")[-1] in words}
    arguments = set()
    for name, listed in re.findall(r"^\| `(\w+)\((.*?)\)`", text, re.M):
        arguments |= {f"{name} {one.split('=')[0]}" for one in listed.split(", ")}
    settings -= {"data.skipped", "data.skip_counts"}  # keys of --json
    imports.discard("trainer.outputs")  # a variable in an example
    found = {"imports": imports, "commands": commands, "settings": settings, "arguments": arguments}
    return {
        kind: sorted(name for name in names if not re.search(_SUFFIXES, name))
        for kind, names in found.items()
    }


if __name__ == "__main__":
    print(json.dumps(names_in(Path()), indent=0))
