"""Runs the parts of the study, and writes its page."""

import io
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from components import report
from components.evaluator.features import Workers
from components.io import storage, templates
from components.report.charts import BLUE, GREEN, ORANGE, RED, new_axes, svg
from components.settings import BeamSettings, DataSettings
from components.transform.dataset import Dataset
from components.transform.transform import prepare
from pipeline.config import Config
from pipeline.experiments.study import race, robustness, toy_critic, toys
from pipeline.experiments.study.notebook import Notebook
from pipeline.experiments.study.toys import EXTENT
from pipeline.experiments.yardstick import Yardstick, extractor_for
from pipeline.workdir.layout import Scratch
from trainer.common.hashes import digest

_COUNT, _SIDE, _OVERSAMPLING = 4_000, 16, 4
_COLORS = ((220, 50, 47), (38, 139, 210), (70, 160, 60), (240, 180, 20))
Results = dict[str, Any]


def study(
    config: Config, parts: Sequence[str], effort: float, scratch: Scratch, folder: str
) -> dict[str, Any]:
    """Runs those parts of the study, writes its page in `folder`, and returns the results."""
    notebook, results = Notebook(storage.join(folder, "results")), {}
    needs_images = bool({"race", "robustness"} & set(parts))
    if needs_images:
        extractor_for(config.gate)  # missing weights are reported before any experiment
    if "toys" in parts:
        results["toys"] = {
            name: {
                method: notebook.result(
                    f"{name}, {method}", effort, partial(toys.surface, name, clip, effort)
                )
                for method, clip in (("clipping", 0.01), ("penalty", None))
            }
            for name in toy_critic.DISTRIBUTIONS
        }
    if "depth" in parts:
        clips = {**{f"clip {clip}": clip for clip in toys.CLIPS}, "penalty": None}
        results["depth"] = {
            name: notebook.result(f"12 layers, {name}", effort, partial(toys.depth, clip, effort))
            for name, clip in clips.items()
        }
    if needs_images:
        results |= _on_images(config, parts, effort, scratch, folder)
    path = storage.join(folder, "study.html")
    storage.write(path, page(results, effort))
    return results | {"report": path}


def _on_images(
    config: Config, parts: Sequence[str], effort: float, scratch: Scratch, folder: str
) -> dict[str, Any]:
    dataset = prepare(config.data, config.beam, storage.join(scratch.folder, "data"))
    yardstick = Yardstick(dataset, config.gate)
    key = digest([dataset.fingerprint, yardstick.choice.title])
    notebook = Notebook(storage.join(folder, "results", key))
    tuning = race.tuning(yardstick, notebook, effort)
    tuned = {method: ranked[0]["settings"] for method, ranked in tuning.items()}
    results: dict[str, Any] = {
        "tuning": tuning,
        "extractor": yardstick.choice.name,
        "samples": len(yardstick.scored_rows),
    }
    if "race" in parts:
        results["race"] = {m: race.curve(yardstick, notebook, effort, tuned[m]) for m in tuned}
    if "robustness" in parts:
        evaluation = storage.join(scratch.folder, "evaluation")
        gate = config.gate.model_copy(update={"extractor": yardstick.choice.name})
        workers = Workers(BeamSettings(), evaluation, scratch.cache)
        datasets = {config.data.path.rsplit("/", 1)[-1]: dataset, "drawn shapes": _shapes(scratch)}
        results["robustness"] = [
            {"data": name, **cell}
            for name, one in datasets.items()
            for cell in robustness.grid(one, tuned, gate, workers, notebook, effort)
        ]
    return results


def _shapes(scratch: Scratch) -> Dataset:
    path, buffer = storage.join(scratch.folder, "shapes.npy"), io.BytesIO()
    np.save(buffer, _drawn_shapes())
    storage.write(path, buffer.getvalue())
    return prepare(DataSettings(path=path), BeamSettings(), storage.join(scratch.folder, "shapes"))


def _drawn_shapes() -> np.ndarray:
    random, side, drawn = np.random.default_rng(0), _SIDE * _OVERSAMPLING, []
    for _ in range(_COUNT):
        canvas = Image.new("RGB", (side, side), "white")
        circle = (*random.uniform(0.35, 0.65, 2) * side, random.uniform(0.22, 0.35) * side)
        corners, color = int(random.choice([3, 4, 32])), _COLORS[random.integers(len(_COLORS))]
        ImageDraw.Draw(canvas).regular_polygon(circle, corners, random.uniform(0, 360), color)
        drawn.append(np.asarray(canvas.reduce(_OVERSAMPLING)))
    return np.stack(drawn)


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
