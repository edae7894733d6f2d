"""`wgan tpu-check`: traces and compiles the training step for a TPU, without one."""

import sys
from typing import Any

import click
from rich.console import Console
from rich.text import Text

from pipeline import preflight
from pipeline.config import Config
from pipeline.frontend.job import Job
from pipeline.frontend.session import FAILED, Session, in_session_with_settings
from pipeline.frontend.terminal import STATUS_STYLES, plain_table
from trainer.tpu_check.topology import Topology

_TPU_PARTS = {
    "trace": "traced under TPUStrategy",
    "bridge": "through TensorFlow's TPU bridge",
    "kernels": "each op has a TPU kernel",
    "xla": "lowered to XLA",
    "libtpu": "compiled by libtpu",
}


@click.command()
@click.argument("data_or_config")
@click.option("--topology", default="v5e:2x2", show_default=True, help="The TPU to compile for.")
@in_session_with_settings
def command(session: Session, data_or_config: str, topology: str) -> None:
    """Trace and compile the training step for a TPU, without one."""
    result = _check(session, session.config(data_or_config), topology)
    session.report(result, _show)
    if not result["passed"]:
        sys.exit(FAILED)


def _check(job: Job, config: Config, topology: str) -> dict[str, Any]:
    target = Topology.parse(topology)
    target.require_even_split(config.train.batch_size)
    with job.scratch(config) as scratch:
        from components.training.run import training_data
        from components.transform.transform import prepare
        from trainer.tpu_check.check import check

        preflight.require_networks(config.train)
        dataset = prepare(config.data, config.beam, scratch.folder)
        return check(training_data(dataset), config.train, target)


def _show(console: Console, result: dict[str, Any]) -> None:
    console.print(f"The step: {result['step']}.")
    parts = plain_table("part", "status")
    for name, status in result["parts"].items():
        parts.add_row(_TPU_PARTS[name], Text(status.replace("_", " "), STATUS_STYLES[status]))
    console.print(parts)
    if result["parts"]["kernels"] == "passed":
        console.print("It passes all that tensorflow-tpu can check.", style="bold green")
        console.print("To compile it and see whether it fits, run this under plain tensorflow.")
        return
    if not result["compiles"]:
        outcome = (
            "It is not known whether it compiles"
            if result["compiles"] is None
            else "It does not compile"
        )
        console.print(f"{outcome} for {result['topology']}:", style="bold red")
        console.print(result["problem"], soft_wrap=True)
        return
    table = plain_table("per chip", "")
    memory = (
        f"{result['memory_bytes'] / 2**20:,.0f} MiB of {result['chip_memory_bytes'] / 2**30:g} GiB"
    )
    table.add_row("memory", memory)
    table.add_row("arithmetic per step", f"{result['flops_per_step'] / 1e9:,.1f} GFLOP")
    table.add_row("memory traffic per step", f"{result['bytes_per_step'] / 1e6:,.0f} MB")
    table.add_row("cross-replica sums per step", str(result["all_reduces"]))
    console.print(table)
    if result["fits"]:
        console.print(f"It compiles for {result['topology']}, and fits.", style="bold green")
    else:
        console.print("It compiles, but does not fit. Lower train.batch_size.", style="bold red")
