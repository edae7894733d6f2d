"""Loads a SavedModel, unless its graph could touch files, the network or Python.

TensorFlow's security policy treats a model as a program. This refuses the ops that are meant to
reach outside the process. It is no sandbox, and does nothing about bugs in other ops.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.framework import op_def_registry

from components.io import model_folder, storage
from trainer.common.errors import InputError

# An op with side effects is refused unless it is listed here.
_HARMLESS = re.compile(
    r"Var(HandleOp|IsInitializedOp|iable(V2|Shape)?)|(Read|Assign(Add|Sub)?)VariableOp"
    r"|(Destroy)?Resource(Op|Gather.*|Scatter.*|StridedSliceAssign|Apply.*|SparseApply.*)"
    r"|DisableCopyOnRead|StatefulPartitionedCall|If|Case|While|Assert|CheckNumerics(V2)?|Print"
    r"|.*Random.*|.*(Normal|Uniform)(V2|Int|FullInt)?|Multinomial|Rng.*|NonDeterministicInts"
    r"|TensorArray.*|Stack.*|.*HashTable.*|LookupTable.*|InitializeTableV2|Mutex.*|Timestamp"
    r"|Empty|DeepCopy|GuaranteeConst|DeviceIndex|CudnnRNN.*|Xla(CallModule|If|While)"
)
# These reach outside, though TensorFlow does not count them as having side effects.
_OUTSIDE = re.compile(
    r".*(File(?!name)|PyFunc|Dataset|Reader|CustomCall|Proto|Remapping).*|Debug.*|ImmutableConst|Abort"
    r"|TRTEngineOp"
)
_SAVING, _RESTORING = {"SaveV2", "MergeV2Checkpoints"}, {"RestoreV2"}


class Unsafe(InputError):
    """Raised for a graph with ops that can touch files, the network or Python."""


def load(folder: str) -> Any:
    """Loads a SavedModel as `tf.saved_model.load` does, but raises Unsafe for an unsafe graph."""
    stored = saved_model_pb2.SavedModel.FromString(
        storage.read(storage.join(folder, model_folder.GRAPH))
    )
    if ops := sorted({op for graph in stored.meta_graphs for op in _unsafe_ops(graph)}):
        raise Unsafe(
            f"{folder} is not loaded, because its graph has ops that can touch files, the network "
            f"or Python: {', '.join(ops[:5])}. If you trust it, write its samples to a folder and "
            "name that."
        )
    return tf.saved_model.load(folder)


def _unsafe_ops(graph: Any) -> set[str]:
    """Every model has a saver, whose ops are harmless as long as nothing else can call them."""
    functions = {one.signature.name: [*one.node_def] for one in graph.graph_def.library.function}
    top = {node.name: node for node in graph.graph_def.node}
    every = [*top.values(), *(node for nodes in functions.values() for node in nodes)]
    found = {node.op for node in every if node.op not in functions and not _is_harmless(node)}

    saver = graph.saver_def
    saving = _reached([saver.save_tensor_name], [], top, functions)
    restoring = _reached([saver.restore_op_name], [], top, functions)
    of_saver = saving | restoring
    named = [
        *(one.name for some in graph.signature_def.values() for one in some.outputs.values()),
        *(name for some in graph.collection_def.values() for name in some.node_list.value),
        *(name for name, node in top.items() if id(node) not in of_saver),
    ]  # fmt: skip
    called = _reached(named, graph.object_graph_def.concrete_functions, top, functions)
    allowed = (_SAVING - {*restoring.values()}) | _RESTORING
    return found - (allowed - {*called.values()})


def _is_harmless(node: Any) -> bool:
    if node.op == "PrintV2":
        return not node.attr["output_stream"].s.startswith(b"file:")
    definition = op_def_registry.get(node.op)
    if definition is None or _OUTSIDE.fullmatch(node.op):
        return False
    return not definition.is_stateful or bool(_HARMLESS.fullmatch(node.op))


def _reached(
    names: Iterable[str], calls: Iterable[str], top: dict[str, Any], functions: dict[str, Any]
) -> dict[int, str]:
    """The ops that running these tensors and functions may run, by their nodes' identities."""
    reached: dict[int, str] = {}
    tensors, waiting, met = list(names), list(calls), set()
    while tensors or waiting:
        if tensors:
            node = top.get(tensors.pop().lstrip("^").partition(":")[0])
            nodes = [node] if node is not None and id(node) not in reached else []
            tensors += [name for one in nodes for name in one.input]
        else:
            nodes = [] if (name := waiting.pop()) in met else list(functions.get(name, ()))
            met.add(name)
        for node in nodes:
            reached[id(node)] = node.op
            waiting += [node.op, *_functions_in(node.attr.values())]
    return reached


def _functions_in(attributes: Iterable[Any]) -> Iterator[str]:
    for attribute in attributes:
        for function in (attribute.func, *attribute.list.func):
            if function.name:
                yield function.name
                yield from _functions_in(function.attr.values())
