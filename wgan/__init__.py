"""Turns a folder of images into a gated, served image generator.

    result = wgan.run("photos/", settings={"train.minutes": 30})
    result.verdict, result.metrics.frechet, result.checks, result.report

Each function does what the command of its name does. docs/api.md describes them.
"""

import lazy_loader

from wgan import _neighbours

_neighbours.import_ours()

# __init__.pyi lists the names. They load on first use, so that `import wgan` is quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
