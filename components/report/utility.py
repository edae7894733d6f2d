"""The page of `wgan utility`."""

from pathlib import Path

import numpy as np
from matplotlib.ticker import PercentFormatter

from components.classifier.utility import Labelled
from components.io import templates
from components.report import charts, exhibits
from components.results.utility import ARMS, Utility

_MOST_CLASSES, _ROW = 50, 8


def render(result: Utility, real: Labelled, samples: Labelled) -> bytes:
    """Returns the HTML page of a utility result, with rows of images for the rarest classes."""

    def row(images: Labelled, number: int) -> bytes | None:
        places = np.random.default_rng(0).permutation(np.flatnonzero(images.labels == number))
        some = images.images[np.resize(places, _ROW)] if len(places) else None
        return None if some is None else exhibits.tiled(some, _ROW, 64)

    rarest = sorted(enumerate(result.by_class), key=lambda one: result.by_class[one[1]].training)
    rows = {name: (row(real, at), row(samples, at)) for at, name in rarest[:_MOST_CLASSES]}
    page = Path(__file__).with_name("utility.html")
    return templates.render(page, result=result, titles=ARMS, chart=_arms(result), rows=rows)


def _arms(result: Utility) -> bytes:
    axes = charts.new_axes("balanced accuracy")
    for place, (arm, one) in enumerate(result.arms.items()):
        color = charts.BLUE if "samples" in arm else charts.GREY
        errors = [[one.value - one.low], [one.high - one.value]]
        axes.errorbar(one.value, place, xerr=errors, fmt="o", color=color, capsize=3)
    axes.axvline(result.chance, color=charts.RED, ls=":", label="chance")
    axes.set_yticks(range(len(ARMS)), [title.replace(", ", ",\n") for title in ARMS.values()])
    axes.set_ylim(len(ARMS) - 0.5, -0.5)
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return charts.svg(axes)
