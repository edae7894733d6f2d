"""Puts a traced function through TensorFlow's TPU bridge, which cuts out the TPU's program."""

import json
import re
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

_TASK = "/job:localhost/replica:0/task:0/device:"
# Its name differs between the two stacks. The passes after it are not exposed to Python.
_PIPELINE = (
    "tf-cluster-tpu-bridge-v2"
    if tf.__version__.startswith("2.16.")
    else "tf-replicated-clustering-bridge-v2"
)


@dataclass(frozen=True)
class Bridged:
    """Says how many TPU programs the bridge made, and which ops it left to the host."""

    programs: int  # for the TPU
    on_host: frozenset[str]  # ops that it cannot run, and hands back to the host in mid-step


def bridge(traced: Any, replicas: int) -> Bridged:
    """Runs TensorFlow's TPU bridge on a concrete function, and returns what it made.

    Raises tf.errors.OpError where the bridge refuses the function.
    """
    module = tf.mlir.experimental.convert_function(traced, pass_pipeline="")
    module = module.replace(f"@{traced.function_def.signature.name}(", "@main(", 1)
    names = ["CPU:0", "TPU_SYSTEM:0", *(f"TPU:{index}" for index in range(replicas))]
    devices = json.dumps([_TASK + name for name in names])
    module = module.replace(
        "module attributes {", f"module attributes {{tf.devices = {devices}, ", 1
    )
    lowered = tf.mlir.experimental.run_pass_pipeline(module, _PIPELINE)
    return Bridged(
        programs=len(re.findall(r"tf_device\.cluster_func", lowered)),
        on_host=frozenset(_handed_back(lowered)),
    )


def _handed_back(module: str) -> set[str]:
    """The bridge puts those ops between the host's ends of a transfer."""
    regions = re.findall(r"tf\._XlaRecvAtHost(?:V2)?\"(.*?)tf_device\.return", module, re.DOTALL)
    return {op for region in regions for op in re.findall(r'"tf\.([A-Z]\w+)"', region)}
