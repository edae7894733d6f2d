"""Lowers the step here, and hands it to Google's TPU compiler in its own process."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from trainer import progress
from trainer.data import TrainingData
from trainer.devices.tpu_check import environment, lowering
from trainer.devices.tpu_check.topology import Topology
from trainer.errors import WganError
from trainer.settings import TrainSettings

_FIGURES = ("memory_bytes", "flops_per_step", "bytes_per_step", "all_reduces")


def check(data: TrainingData, settings: TrainSettings, topology: Topology) -> dict[str, Any]:
    """The figures are for one chip."""
    result: dict[str, Any] = {
        "topology": topology.name,
        "replicas": topology.chips,
        "chip_memory_bytes": topology.chip_memory_bytes,
        "step": f"critic and generator updates on {topology.chips} replicas",
        "problem": None,
        **dict.fromkeys(_FIGURES),
    }
    try:
        hlo, recipe = lowering.lower(data, settings, topology.chips)
    except (tf.errors.OpError, ValueError) as error:
        result["problem"] = _unsupported_ops(str(error))
    else:
        result["step"] = (
            f"{recipe.critic_steps} critic updates, a generator update and the average, in "
            f"{recipe.precision}, on {topology.chips} replicas of "
            f"{settings.batch_size // topology.chips} images, with gradients summed across them"
        )
        result |= _compile(hlo, topology)
    compiles = result["problem"] is None
    progress.finish("Compile", topology.name)
    return result | {
        "compiles": compiles,
        "fits": compiles and result["memory_bytes"] <= topology.chip_memory_bytes,
    }


def _unsupported_ops(message: str) -> str:
    ops = sorted(set(re.findall(r"No registered '(\w+)' OpKernel", message)))
    return f"XLA cannot compile {', '.join(ops)}." if ops else message.strip()[:1000]


def _compile(hlo: bytes, topology: Topology) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        program, answer = Path(folder, "step.hlo"), Path(folder, "answer.json")
        program.write_bytes(hlo)
        variables = {
            "JAX_PLATFORMS": "cpu",
            "TPU_SKIP_MDS_QUERY": "1",  # or libtpu asks a cloud metadata server where it is
            "TPU_ACCELERATOR_TYPE": topology.accelerator_type,
            "TPU_WORKER_HOSTNAMES": "localhost",
            "TPU_LOG_DIR": folder,
            "ALLOW_MULTIPLE_LIBTPU_LOAD": "1",
        }
        script = Path(__file__).with_name("compile_for_tpu.py")
        command = [
            environment.python(),
            "-I",
            str(script),
            str(program),
            topology.name,
            str(answer),
        ]
        done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
        if not answer.exists():
            raise WganError(
                f"The TPU compiler failed on {topology.name}:\n{done.stderr.strip()[-1000:]}"
            )
        figures: dict[str, Any] = json.loads(answer.read_text())
    if "problem" in figures:
        figures["problem"] = figures["problem"][:1000]
    return figures
