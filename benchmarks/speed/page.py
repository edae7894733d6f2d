"""Puts the results between the two markers of docs/speed.md, and draws its plot."""

import os
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.common import rewrite, table
from benchmarks.speed.training import Curve
from components.report.charts import BLUE, GREY, ORANGE, new_axes, svg

PLOT = Path("docs/quality-against-time.svg")
PAPER, KERAS = "the paper's recipe", "the Keras example"
_COLOURS = {PAPER: ORANGE, KERAS: GREY}


@dataclass(frozen=True)
class Results:
    steps: dict[int, dict[str, float]]  # by the image's side
    scoring: dict[str, dict[str, float]]  # by extractor
    demo: dict[str, float] | None
    ours: dict[int, list[float]]  # each seed's distance, by the budget in seconds
    peers: dict[str, Curve]


def _headlines(results: Results) -> Iterator[tuple[str, float]]:
    for name, curve in results.peers.items():
        seconds, distance = curve[-1]
        enough = [budget for budget, seeds in results.ours.items() if max(seeds) <= distance]
        sooner = seconds / min(enough) if enough else 0
        yield f"times sooner than {name} to its 12-minute quality", sooner
    for minutes in (1, 5):
        if seeds := results.ours.get(60 * minutes):
            yield f"distance after {minutes} min", statistics.median(seeds)
    for side, rates in results.steps.items():
        yield f"steps a second at {side} px, over PyTorch's", rates["plain"] / rates["peer"]
    for name, rates in results.scoring.items():
        for precision in ("float32", "bfloat16"):
            ratio = rates[precision] / rates["peer"]
            yield f"images scored by {name} in {precision}, over timm's", ratio
    if not ((demo := results.demo) and "resnet18" in results.scoring):
        return
    extraction = demo["scored_images"] / results.scoring["resnet18"]["float32"]
    rest = demo["seconds"] - demo["training"] - extraction
    yield "the demo's seconds outside training and feature extraction", rest
    yield "seconds for a rerun with nothing changed", demo["again"]
    yield "the demo's peak memory, in GB", demo["gigabytes"]


def _machine() -> str:
    cpus = Path("/proc/cpuinfo").read_text()
    name = re.findall(r"model name\s*: (.*)", cpus)[0]
    has = "with" if "_bf16" in cpus else "without"
    return f"From {os.cpu_count()} {name} cores {has} bfloat16 instructions."


def _sections(results: Results) -> Iterator[str]:
    yield _machine()
    yield table(["what", "measured"], ((what, f"{n:.3g}") for what, n in _headlines(results)))
    yield f"![Distance against training time]({PLOT.name})"
    ours = [
        ("ours", f"{seconds} s", ", ".join(f"{distance:.1f}" for distance in seeds))
        for seconds, seeds in results.ours.items()
    ]
    peers = [(name, "12 min", f"{curve[-1][1]:.1f}") for name, curve in results.peers.items()]
    yield table(["recipe", "training time", "distance, for each seed"], ours + peers)
    yield table(
        ["steps a second", "PyTorch", "ours, doing the same", "ours, at the defaults"],
        (
            [f"{side} px", *(f"{r:.1f}" for r in one.values())]
            for side, one in results.steps.items()
        ),
    )
    yield table(
        ["images scored a second", "timm", "ours", "ours, in bfloat16"],
        ([name, *(f"{r:.1f}" for r in one.values())] for name, one in results.scoring.items()),
    )
    if results.demo:
        yield "The demo takes {seconds:.0f} s, of which {training:.0f} s is training.".format(
            **results.demo
        )


def _plot(results: Results) -> bytes:
    axes = new_axes("seconds of training", "Fréchet distance")
    axes.set(xscale="log", yscale="log")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
    axes.set_yticks([5, 10, 20, 50, 100], minor=False)
    axes.set_yticks([], minor=True)
    medians = [statistics.median(seeds) for seeds in results.ours.values()]
    axes.plot(list(results.ours), medians, ".-", color=BLUE, label="ours")
    for name, curve in results.peers.items():
        label = name.removeprefix("the ")
        axes.plot(*zip(*curve, strict=True), ".-", color=_COLOURS[name], label=label)
    return svg(axes)


def write(results: Results) -> None:
    PLOT.write_bytes(_plot(results))
    rewrite("speed", _sections(results))
