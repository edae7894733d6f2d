"""Tells whether a user's own networks have been edited, without running their module."""

import hashlib
import importlib.util
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path

from trainer.networks.catalog import BUILT_IN_NETWORKS


def fingerprint(network: str) -> str | None:
    """Returns a hash of the module that `train.network` names, or None if built in or fileless."""
    path = None if network in BUILT_IN_NETWORKS else _file_of(network.partition(":")[0])
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()[:20] if path else None


def _file_of(module: str) -> str | None:
    """Step by step, since `find_spec` would import the packages above it, and TensorFlow."""
    name, *inner = module.split(".")
    if loaded := sys.modules.get(module):
        return getattr(loaded, "__file__", None)
    if not name:
        return None
    spec = importlib.util.find_spec(name) or PathFinder.find_spec(name, [os.getcwd()])
    for part in inner:
        # By its last name alone: a namespace package would look for its parent in sys.modules.
        spec = spec and PathFinder.find_spec(part, list(spec.submodule_search_locations or ()))
    return spec.origin if spec and spec.has_location else None
