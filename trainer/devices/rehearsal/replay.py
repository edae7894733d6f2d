"""Runs a function that was traced under TPUStrategy, with a CPU in place of each TPU core.

The trace holds one copy of the replicas' ops, each marked `_tpu_replicate`, and leaves the copying
to the TPU's runtime. This does that copying.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tensorflow as tf
from tensorflow.core.framework.function_pb2 import FunctionDef
from tensorflow.core.framework.node_def_pb2 import NodeDef
from tensorflow.python.eager import context

MARK = "_tpu_replicate"
_SUFFIX = "_replayed"
_ONLY_FOR_A_TPU = ("TPUReplicateMetadata", "TPUCompilationResult")


class Replayed:
    """Runs a function that is traced under TPUStrategy on CPUs, in place of `tf.function`.

    The function must have fixed argument types, and return one tensor.
    """

    def __init__(self, function: Callable[..., tf.Tensor], cpus: Sequence[str]) -> None:
        self._function, self._cpus = tf.function(function, autograph=False), cpus
        self._traced: Any = None

    def get_concrete_function(self, *arguments: Any) -> Any:
        return self._function.get_concrete_function(*arguments)

    def __call__(self, *arguments: Any) -> tf.Tensor:
        runtime = context.context()
        if self._traced is None:
            self._traced = self.get_concrete_function(*arguments)
            called = self._traced.graph.as_graph_def().library.function
            for definition in (*called, self._traced.function_def):
                if not runtime.has_function(definition.signature.name + _SUFFIX):
                    runtime.add_function_def(_replicated(definition, self._cpus))
        inputs = tf.nest.flatten(arguments, expand_composites=True) + self._traced.captured_inputs
        name = self._traced.function_def.signature.name + _SUFFIX
        usual = runtime.function_call_options
        runtime.function_call_options = context.FunctionCallOptions(
            None, _unoptimised(runtime.config)
        )
        try:
            return runtime.call_function(name.encode(), inputs, 1)[0]
        finally:
            runtime.function_call_options = usual


def _unoptimised(config: Any) -> Any:
    """Grappler would take a minute over the copies, and a TPU's program never meets it."""
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    return config


def _replicated(original: FunctionDef, cpus: Sequence[str]) -> FunctionDef:
    nodes = {node.name: node for node in original.node_def}
    marked = {name for name, node in nodes.items() if MARK in node.attr}

    def sources(edge: str, replica: int | None) -> list[str]:
        """Where an edge comes from, for that replica's copy of a node, or for the host's node."""
        name, colon, port = edge.removeprefix("^").partition(":")
        node, is_control = nodes.get(name), edge.startswith("^")
        if node and node.op == "TPUReplicatedInput" and not is_control:
            return sources(node.input[replica], None)
        if node and node.op == "TPUReplicatedOutput" and not is_control:
            return sources(node.input[0], int(port.split(":")[-1]))
        if name not in marked:
            return [edge]
        port = "sum:0" if node and node.op == "CrossReplicaSum" and port else port
        copies = range(len(cpus)) if replica is None else [replica]
        return [f"{'^' * is_control}{name}/on_{copy}{colon}{port}" for copy in copies]

    def copied(node: NodeDef, replica: int | None) -> NodeDef:
        data = [edge for edge in node.input if not edge.startswith("^")]
        control = [one for edge in node.input[len(data) :] for one in sources(edge, replica)]
        if node.op in ("TPUReplicatedInput", "TPUReplicatedOutput", *_ONLY_FOR_A_TPU):
            # Its data edges are wired past it. What waits for it must still wait for those.
            waits = {one.split(":")[0] for edge in data for one in sources(edge, replica)}
            control += [f"^{name}" for name in sorted(waits) if name.split("/on_")[0] in nodes]
            copy = NodeDef(op="NoOp", input=control)
        elif node.op == "CrossReplicaSum":
            terms = [one for other in range(len(cpus)) for one in sources(data[0], other)]
            copy = NodeDef(op="AddN", input=terms + control, attr={"T": node.attr["T"]})
            copy.attr["N"].i = len(cpus)
        else:
            inputs = [one for edge in data for one in sources(edge, replica)]
            kept = {key: value for key, value in node.attr.items() if key not in (MARK, "_class")}
            copy = NodeDef(op=node.op, input=inputs + control, attr=kept)
            for function in functions_called_by(copy):
                function.name += _SUFFIX
        copy.name = node.name if replica is None else f"{node.name}/on_{replica}"
        copy.device = node.device if replica is None else cpus[replica]
        return copy

    result = FunctionDef(signature=original.signature)
    result.signature.name += _SUFFIX
    for node in original.node_def:
        replicas = range(len(cpus)) if node.name in marked else [None]
        result.node_def.extend(copied(node, replica) for replica in replicas)
    for key, edge in original.ret.items():
        (result.ret[key],) = sources(edge, None)
    for name in original.control_ret.values():
        for edge in sources(f"^{name}", None):
            result.control_ret[edge[1:]] = edge[1:]
    result.signature.control_output[:] = list(result.control_ret)
    return result


def functions_called_by(node: NodeDef) -> Iterator[Any]:
    """Yields the function references among a node's attributes."""
    for value in node.attr.values():
        yield from [value.func] if value.HasField("func") else value.list.func
