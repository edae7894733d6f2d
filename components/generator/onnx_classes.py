"""The classes that an ONNX model names, in its metadata or in the file that `wgan export` adds."""

from collections.abc import Mapping

import yaml

from components.generator.runtimes import BrokenModel
from components.io import storage
from trainer.common.description import Labels

_KEYS = ("labels", "classes", "class_names", "names")


def of(path: str, metadata: Mapping[str, str]) -> Labels:
    """None at all if it names none."""
    where = f"{path}.json" if storage.is_file(f"{path}.json") else path
    try:
        fields = metadata if where == path else dict(storage.read_json(where))
        names: object = next((fields[key] for key in _KEYS if key in fields), [])
        # Metadata is text, and YAML reads both JSON's lists and Python's.
        names = yaml.safe_load(names) if isinstance(names, str) else names
        if isinstance(names, dict):
            names = [names[key] for key in sorted(names, key=int)]
    except (ValueError, TypeError, yaml.YAMLError):
        names = None
    if not isinstance(names, list):
        raise BrokenModel(f'{where}: its classes cannot be read. List them as ["cat", "dog"].')
    reserved = {number for number, name in enumerate(names) if name is None}
    return Labels([str(name) for name in names], reserved)
