"""The study's page."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from components import report
from components.io import templates
from components.report.charts import BLUE, GREEN, ORANGE, RED, new_axes, svg
from pipeline.experiments.study.toys import EXTENT

Results = dict[str, Any]


def _surface(result: Results) -> bytes:
    axes, values = new_axes(""), np.array(result["values"], np.float64)
    ticks = np.linspace(-EXTENT, EXTENT, len(values))
    axes.contour(ticks, ticks, values, 12, linewidths=0.8)
    axes.plot(*np.transpose(result["points"]), ".", color=ORANGE, markersize=2)
    axes.set_aspect("equal")
    axes.set_axis_off()
    return svg(axes)


def _gradient_norms(depth: Results) -> bytes:
    axes = new_axes("layers back from the output", "gradient norm")
    for (name, result), color in zip(depth.items(), (RED, ORANGE, GREEN, BLUE), strict=True):
        axes.semilogy(np.array(result["gradient_norms"], np.float64), color=color, label=name)
    return svg(axes)


def _weights(result: Results) -> bytes:
    axes = new_axes("weight", "share")
    axes.stairs(result["histogram"]["shares"], result["histogram"]["edges"], fill=True, color=BLUE)
    axes.locator_params("x", nbins=4)
    return svg(axes)


def _race(curves: Results) -> bytes:
    axes = new_axes("seconds of training", "distance")
    for (method, points), color in zip(curves.items(), (ORANGE, BLUE), strict=True):
        axes.plot(*np.array(points, np.float64).T, ".-", color=color, label=method)
    axes.set(xlim=(0, None), ylim=(0, None))
    return svg(axes)


def _by_cell(runs: list[Results]) -> dict[tuple[str, str, int], dict[str, list[Results]]]:
    cells: dict[tuple[str, str, int], dict[str, list[Results]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for run in runs:
        cells[run["data"], run["network"], run["rate_factor"]][run["method"]].append(run)
    return cells


def page(results: Results, effort: float) -> bytes:
    """Renders the study's results as an HTML page with charts."""
    charts = {
        "surface": _surface,
        "gradient_norms": _gradient_norms,
        "weights": _weights,
        "race": _race,
    }
    cells = _by_cell(results.get("robustness", []))
    return templates.render(
        Path(report.__file__).with_name("study.html"),
        results=results,
        effort=effort,
        draw=charts,
        cells=cells,
    )
