"""Turns a folder of images into a gated, served image generator.

    result = wgan.run("photos/", settings={"train.minutes": 30})
    result.verdict, result.metrics.frechet, result.checks, result.report

Each function does what the command of its name does. docs/api.md describes them.
"""

import importlib
from typing import TYPE_CHECKING, Any

from wgan import _neighbours

_neighbours.import_ours()

if TYPE_CHECKING:
    from wgan._api import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        """Loads the public names on first use, so that `import wgan` is quick."""
        api = importlib.import_module("wgan._api")
        public = {key: value for key, value in vars(api).items() if not key.startswith("_")}
        globals().update(public, __all__=list(public))
        if name not in globals():
            raise AttributeError(f"module 'wgan' has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return __getattr__("__all__")
