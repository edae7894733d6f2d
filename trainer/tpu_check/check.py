"""Takes the step as far towards a TPU as a machine without one can."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

from trainer import recipe
from trainer.common import progress
from trainer.data import TrainingData
from trainer.devices import strategy
from trainer.devices.rehearsal.bridge import bridge
from trainer.loop.run import assemble
from trainer.settings import TrainSettings
from trainer.step.stepper import Stepper
from trainer.tpu_check import compiler, kernels, lowering
from trainer.tpu_check.topology import Topology

_PARTS = ("trace", "bridge", "kernels", "xla", "libtpu")
_FIGURES = ("memory_bytes", "flops_per_step", "bytes_per_step", "all_reduces")
_CHIPS_ON_A_HOST = 8


def check(data: TrainingData, settings: TrainSettings, topology: Topology) -> dict[str, Any]:
    """Traces and compiles the training step for a TPU, and returns how far it got.

    The figures are for one chip. `compiles` and `fits` are None where nothing could tell.
    """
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
    parts = dict.fromkeys(_PARTS, "not_run")

    @contextlib.contextmanager
    def part(name: str) -> Iterator[None]:
        parts[name] = "failed"
        yield
        parts[name] = "passed"

    try:
        with part("trace"):
            stepper = Stepper(gan, data, placement)
            stepper.seek(0)
            traces = stepper.traces()
        with part("bridge"):
            on_host = {op for one in traces for op in bridge(one, placement.replicas).on_host}
            _require_none(on_host, "The TPU would wait for its host to run")
        if kernels.are_registered():
            with part("kernels"):
                lacking = {op for one in traces for op in kernels.missing(one)}
                _require_none(lacking, "The TPU has no kernel for")
        else:
            with part("xla"):
                hlo = lowering.lower(data, gan.recipe, topology.chips).hlo
    except Exception as error:  # tracing runs the user's code, and TensorFlow raises many kinds
        result["problem"] = _unsupported_ops(f"{type(error).__name__}: {error}")
    if parts["xla"] == "passed":
        try:
            result |= compiler.measure(hlo, topology)
            parts["libtpu"] = "failed" if result["problem"] else "passed"
        except compiler.NotInstalled as error:
            result["problem"] = result["error"] = str(error)
    compiles = False if "failed" in parts.values() else parts["libtpu"] == "passed" or None
    fits = compiles and result["memory_bytes"] <= topology.chip_memory_bytes
    progress.finish("TPU check", topology.name)
    # The wheel that has the kernels has no XLA for the host, and so can go no further.
    passed = bool(fits) or parts["kernels"] == "passed"
    return result | {"parts": parts, "compiles": compiles, "fits": fits, "passed": passed}


def _require_none(ops: set[str], complaint: str) -> None:
    if ops:
        raise ValueError(f"{complaint} {', '.join(sorted(ops))}.")


def _unsupported_ops(message: str) -> str:
    ops = sorted(set(re.findall(r"No registered '(\w+)' OpKernel", message)))
    return f"XLA cannot compile {', '.join(ops)}." if ops else message.strip()[:1000]
