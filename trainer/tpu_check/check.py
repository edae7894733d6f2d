"""Takes the step as far towards a TPU as a machine without one can."""

import math
import re
from typing import Any

from trainer import recipe
from trainer.common import progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.devices.rehearsal.bridge import bridge
from trainer.loop.run import assemble
from trainer.settings import TrainSettings
from trainer.step.stepper import Stepper
from trainer.tpu_check import compiler, lowering
from trainer.tpu_check.topology import Topology

_PARTS = ("trace", "bridge", "xla", "libtpu")
_FIGURES = ("memory_bytes", "flops_per_step", "bytes_per_step", "all_reduces")
_CHIPS_ON_A_HOST = 8


def check(data: TrainingData, settings: TrainSettings, topology: Topology) -> dict[str, Any]:
    """The figures are for one chip. `compiles` and `fits` are None where nothing could tell."""
    placement = strategy.rehearsal(math.gcd(topology.chips, _CHIPS_ON_A_HOST))
    sizes = recipe.for_data(settings, data, "tpu", replicas=topology.chips)
    _, gan = assemble(data, settings, placement, None, sizes.chosen, sized_for_this_machine=False)
    result: dict[str, Any] = {
        "topology": topology.name,
        "replicas": topology.chips,
        "chip_memory_bytes": topology.chip_memory_bytes,
        "step": (
            f"{gan.recipe.critic_steps} critic updates, a generator update and the average, in "
            f"{gan.recipe.precision}, on {topology.chips} replicas of "
            f"{sizes.batch_size // topology.chips} images, with gradients summed across them"
        ),
        "problem": None,
        **dict.fromkeys(_FIGURES),
    }
    passed, stopped = 0, "failed"
    try:
        stepper = Stepper(gan, data, placement)
        stepper.seek(0)
        traces, passed = stepper.traces(), 1
        if on_host := {
            op for traced in traces for op in bridge(traced, placement.replicas).on_host
        }:
            raise ValueError(
                f"The TPU would wait for its host to run {', '.join(sorted(on_host))}."
            )
        passed = 2
        hlo, passed = lowering.lower(data, gan.recipe, topology.chips).hlo, 3
    except Exception as error:  # tracing runs the user's code, and TensorFlow raises many kinds
        result["problem"] = _unsupported_ops(f"{type(error).__name__}: {error}")
    else:
        try:
            result |= compiler.measure(hlo, topology)
            passed += result["problem"] is None
        except compiler.NotInstalled as error:
            result["problem"] = result["error"] = str(error)
            stopped = "not_run"
    statuses = [*["passed"] * passed, stopped, *["not_run"] * len(_PARTS)]
    compiles = None if stopped == "not_run" else passed == len(_PARTS)
    progress.finish("TPU check", topology.name)
    return result | {
        "parts": dict(zip(_PARTS, statuses, strict=False)),
        "compiles": compiles,
        "fits": compiles and result["memory_bytes"] <= topology.chip_memory_bytes,
    }


def _unsupported_ops(message: str) -> str:
    ops = sorted(set(re.findall(r"No registered '(\w+)' OpKernel", message)))
    return f"XLA cannot compile {', '.join(ops)}." if ops else message.strip()[:1000]
