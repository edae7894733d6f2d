"""Looks up the step's ops among the TPU's kernels, which only `tensorflow-tpu` registers."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.python.framework import kernels

from trainer.devices.rehearsal.replay import MARK, functions_called_by

_DEVICE = "XLA_TPU_JIT"
# The bridge takes these out before anything is compiled.
_MARKERS = {"TPUReplicateMetadata", "TPUReplicatedInput", "TPUReplicatedOutput"}


@functools.cache
def _registered() -> dict[str, list[Any]]:
    tf.function(tf.exp)(0.0)  # they are registered when a graph is first run
    found: dict[str, list[Any]] = {}
    for kernel in kernels.get_all_registered_kernels().kernel:
        if kernel.device_type == _DEVICE:
            found.setdefault(kernel.op, []).append(kernel)
    return found


def are_registered() -> bool:
    """Returns whether this TensorFlow has the TPU's kernels, as only `tensorflow-tpu` does."""
    return bool(_registered())


def missing(traced: Any) -> set[str]:
    """Returns the TPU ops of a concrete function that have no kernel for their types."""
    return {node.op for node in on_the_tpu(traced) if not _has_kernel(node)}


def on_the_tpu(traced: Any) -> Iterator[Any]:
    """Yields the nodes of a concrete function that a TPU would run, with those that they call."""
    graph = traced.graph.as_graph_def()
    bodies = {one.signature.name: one.node_def for one in graph.library.function}

    def with_callees(nodes: Iterable[Any]) -> Iterator[Any]:
        for node in nodes:
            if node.op not in _MARKERS:
                yield node
            for function in functions_called_by(node):
                yield from with_callees(bodies[function.name])

    every = (node for nodes in (graph.node, *bodies.values()) for node in nodes)
    return with_callees(node for node in every if MARK in node.attr)


def _has_kernel(node: Any) -> bool:
    def allows(constraint: Any) -> bool:
        value = node.attr.get(constraint.name)
        types = [] if value is None else [value.type] if value.type else value.list.type
        return set(types) <= set(constraint.allowed_values.list.type)

    return any(all(map(allows, one.constraint)) for one in _registered().get(node.op, ()))
