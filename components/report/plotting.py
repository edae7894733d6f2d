"""Small charts in one style, as SVG."""

import io

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

BLUE, ORANGE, GREEN, RED, GREY = "#0b62c4", "#c96a00", "#17692f", "#b42318", "#7a838d"


def new_axes(x_label: str, y_label: str = "") -> Axes:
    axes = Figure(figsize=(4.4, 2.7), layout="constrained").subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color="#e6eaee")
    axes.set_axisbelow(True)
    return axes


def svg(axes: Axes) -> bytes:
    figure = axes.figure
    assert isinstance(figure, Figure)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize="small")
    buffer = io.BytesIO()
    with matplotlib.rc_context({"svg.hashsalt": "wgan"}):
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return buffer.getvalue()
