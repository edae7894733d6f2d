"""Imports our other three packages, whose names are so common that a user's own may hide one."""

import importlib.util
import os
import sys
from pathlib import Path

_OURS = ("pipeline", "components", "trainer")


def import_ours() -> None:
    """Imports our three packages, and raises ImportError if a user's own hides one.

    It removes the environment variables that importing them adds.
    """
    root = Path(__file__).resolve().parents[1]
    for name in _OURS:
        found = _location(name)
        if found is None or Path(found).resolve() != root / name / "__init__.py":
            raise ImportError(
                f"Your own `{name}` ({found or 'made in this process'}) hides wgan-pipeline's, in "
                f"{root / name}. Rename yours, or move it into a package.",
                name=name,
            )
    # `trainer` would turn the caller's own tf.keras into Keras 2, and no work is done here.
    before = set(os.environ)
    for name in _OURS:
        importlib.import_module(name)
    for variable in set(os.environ) - before:
        del os.environ[variable]


def _location(name: str) -> str | None:
    if name in sys.modules:
        spec = getattr(sys.modules[name], "__spec__", None)
    else:
        spec = importlib.util.find_spec(name)
    return spec and (spec.origin or next(iter(spec.submodule_search_locations or ()), None))
