"""Small charts as SVG: how training went, and how a model has done from run to run."""

import io

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from components.results import RunRecord
from trainer.record import Event, Record

BLUE, ORANGE, GREEN, RED, GREY = "#0b62c4", "#c96a00", "#17692f", "#b42318", "#7a838d"
_MOST_POINTS = 400


def new_axes(x_label: str, y_label: str = "") -> Axes:
    """Returns empty axes in the report's size and style."""
    axes = Figure(figsize=(4.4, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6eaee")
    axes.set_axisbelow(True)
    return axes


def svg(axes: Axes) -> bytes:
    """Renders the axes' figure as SVG, with a legend if anything is labelled."""
    figure = axes.figure
    assert isinstance(figure, Figure)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(
            loc="outside upper center", ncols=4, frameon=False, fontsize="small", columnspacing=1
        )
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "wgan"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()


def _thinned(events: list[Event]) -> list[Event]:
    return events[::-1][:: len(events) // _MOST_POINTS + 1][::-1]


def _column(events: list[Event], name: str) -> np.ndarray:
    return np.array([event.get(name) for event in events], np.float64)  # null becomes NaN


def _over_steps(record: Record) -> Axes:
    axes = new_axes("step")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for number, event in enumerate(record.interventions):
        axes.axvline(event["step"], color=RED, ls=":", label=None if number else "correction")
    return axes


def training(record: Record) -> dict[str, bytes]:
    """Returns SVG charts, by caption, of the critic's estimate, its norm and replicas' losses."""
    progress, probes = (_thinned(record.kept(kind)) for kind in ("progress", "probe"))
    if not progress:
        return {}
    steps, marker = _column(progress, "step"), "." if len(progress) < 20 else ""
    estimate = _over_steps(record)
    estimate.plot(
        steps, _column(progress, "wasserstein"), color=BLUE, marker=marker, label="training"
    )
    held_out = _column(probes, "wasserstein_held_out")
    estimate.plot(_column(probes, "step"), held_out, ".", color=ORANGE, label="held out")
    charts = {"The critic's Wasserstein estimate. It should peak early, then fall.": estimate}

    if "gradient_norm" in progress[-1]:
        axes = _over_steps(record)
        norm, spread = (
            _column(progress, "gradient_norm"),
            _column(progress, "gradient_norm_deviation"),
        )
        axes.plot(steps, norm, color=BLUE, marker=marker, label="mean")
        axes.fill_between(steps, norm - spread, norm + spread, alpha=0.2, label="± 1 deviation")
        axes.axhline(1, color=GREY, lw=1)
        charts["The critic's gradient norm. It should settle a little above 1."] = axes

    replicated = [event for event in progress if len(event["replica_losses"]) > 1]
    if replicated:
        axes = _over_steps(record)
        losses = [np.array(event["replica_losses"], np.float64) for event in replicated]
        low, high = np.array([[min(one - one.mean()), max(one - one.mean())] for one in losses]).T
        axes.vlines(_column(replicated, "step"), low, high, color=BLUE)
        charts["The range of the replicas' losses around their mean. It should stay level."] = axes
    return {caption: svg(axes) for caption, axes in charts.items()}


def trend(runs: list[RunRecord]) -> bytes | None:
    """Returns an SVG chart of the distance from run to run, or None for fewer than two runs.

    It shows only the runs that were scored as the last one was, since no others can be compared.
    """
    scored = [run for run in runs if run.metrics.frechet is not None and not run.unchanged]
    scored = [run for run in scored if run.metrics.weights == runs[-1].metrics.weights]
    count = runs[-1].metrics.samples or 0
    scored = [run for run in scored if abs((run.metrics.samples or 0) - count) <= count / 5]
    if len(scored) < 2:
        return None
    axes, places = new_axes("runs before this one", "distance"), np.arange(1 - len(scored), 1)
    places -= scored[-1] is not runs[-1]
    distances, floors = np.array([(r.metrics.frechet, r.metrics.floor) for r in scored], float).T
    for verdict, marker, color in (("blessed", "o", GREEN), ("blocked", "X", RED)):
        chosen = np.array([run.verdict == verdict for run in scored])
        axes.plot(places[chosen], distances[chosen], marker, color=color, ms=4, label=verdict)
    quality = [[one.limit for one in run.checks if one.name == "quality"] for run in scored]
    # `gate.min_grade` may be the part that `quality` shows, and its limit is no distance.
    limits = np.array([one[0] if one else None for one in quality], float)
    axes.plot(places, np.where(limits > floors, limits, np.nan), color=RED, lw=1, label="limit")
    axes.plot(places, floors, color=GREY, ls="--", label="real images")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.xaxis.set_major_formatter(lambda place, _: f"{abs(place):.0f}")
    axes.set_ylim(bottom=0)
    return svg(axes)
