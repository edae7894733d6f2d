"""Runs in the compiler's own environment: `python compile_for_tpu.py HLO_FILE TOPOLOGY OUT_FILE`.

These JAX calls are private, which is why compiler.lock pins every version.
"""

import json
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np
from jax._src import compiler
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax._src.lib.mlir import ir
from jax.experimental import topologies


def to_stablehlo(hlo: bytes) -> Any:
    """Converts a serialized HLO module to StableHLO, without its copy ops."""
    module = ir.Module.parse(_jax.mlir.hlo_to_stablehlo(hlo))

    def drop_copy(operation: Any) -> Any:  # StableHLO has no copy, and none is needed
        if operation.name == "mhlo.copy":
            operation.results[0].replace_all_uses_with(operation.operands[0])
            copies.append(operation)
        return ir.WalkResult.ADVANCE

    copies: list[Any] = []
    module.operation.walk(drop_copy)
    for operation in copies:
        operation.erase()
    return module


def measure(hlo: bytes, topology: str) -> dict[str, Any]:
    """Compiles the HLO for a TPU topology, and returns its memory, work and all-reduce count."""
    devices = topologies.get_topology_desc(platform="tpu", topology_name=topology).devices
    assignment = np.array([[device.id] for device in devices])  # [replicas, partitions]
    options = compiler.get_compile_options(len(devices), 1, assignment)
    with mlir.make_ir_context():
        executable = devices[0].client.compile(
            to_stablehlo(hlo), _jax.DeviceList(tuple(devices)), options
        )
    memory, cost = executable.get_compiled_memory_stats(), executable.cost_analysis()
    text = executable.hlo_modules()[0].to_string()
    return {
        "replicas": len(devices),
        "memory_bytes": memory.argument_size_in_bytes
        + memory.output_size_in_bytes
        - memory.alias_size_in_bytes
        + memory.temp_size_in_bytes
        + memory.generated_code_size_in_bytes,
        "flops_per_step": cost["flops"],
        "bytes_per_step": cost["bytes accessed"],
        "all_reduces": len(re.findall(r" all-reduce(?:-start)?\(", text)),
    }


def main() -> None:
    """Compiles the HLO file in the arguments, and writes the figures or the problem as JSON."""
    hlo_file, topology, out_file = sys.argv[1:]
    try:
        result = measure(Path(hlo_file).read_bytes(), topology)
    except _jax.JaxRuntimeError as error:
        result = {"problem": str(error)}
    Path(out_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
