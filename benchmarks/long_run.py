"""How the excess distance falls as one run is continued, at three widths and two image sizes.

python -m benchmarks.long_run [NAME ...]

It measures what is not yet in build/benchmarks/long_run, and rewrites its table and its plot in
docs/speed.md. With names, such as `run-flowers-128-16`, it measures only the runs that begin so.
"""

import numpy as np
from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.photos.ruler import Ruler
from benchmarks.zoo_keeper import keeper_of
from components.io import model_folder, storage
from trainer.common import progress
from trainer.record import Record

STEPS = 625, 2_500, 10_000, 25_000
RUNS = {  # the last budget of each data set and width
    ("flowers-128", 8): 2_500,
    ("flowers-128", 16): 25_000,
    ("flowers-128", 32): 10_000,
    ("cells-256", 16): 2_500,
}
PLOT = common.PAGE.with_name("long-run.png")


def measure(data: str, width: int, steps: int) -> dict[str, float]:
    """Trains to that many steps, going on from any shorter run, and scores the model."""
    keeper = keeper_of(data)
    model = keeper.train(f"width-{width}-{steps}", width=width, steps=steps)
    calls = Record.decode(storage.read(f"{model}/{model_folder.RECORD}")).kept("progress")
    # The fastest calls are those that other work on the machine disturbed least.
    pace = float(np.quantile([call["images_per_second"] for call in calls], 0.75))
    minutes = sum(call["examples"] for call in calls) / pace / 60
    return {"steps": steps, "minutes": minutes, "excess": Ruler(keeper).excess(model)}


def plot(curves: dict[tuple[str, int], list[dict[str, float]]]) -> None:
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    titles = {"minutes": "minutes on one core", "steps": "steps, of 8 images each"}
    for axes, (key, title) in zip(figure.subplots(1, 2, sharey=True), titles.items(), strict=True):
        for (data, width), points in curves.items():
            if data == "flowers-128":
                values = [[point[name] for point in points] for name in (key, "excess")]
                axes.plot(*values, marker="o", label=f"width {width}")
        axes.set(xlabel=title, xscale="log", ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("excess distance")
    figure.axes[0].legend()
    figure.savefig(PLOT, dpi=100)


def main() -> None:
    progress.LOGGER.disabled = True
    curves = {}
    for run, last in RUNS.items():
        found = (common.kept("long_run", "run", measure, *run, n) for n in STEPS if n <= last)
        curves[run] = [point for point in found if point]
    rows = []
    for (data, width), points in curves.items():
        cells = [f"{point['excess']:,.0f} ({point['minutes']:.0f} min)" for point in points]
        blanks = [""] * (len(STEPS) - len(cells))
        rows.append(["{}, {} px".format(*data.split("-")), width, *cells, *blanks])
    names = ["data", "width", *(f"{steps:,} steps" for steps in STEPS)]
    common.rewrite("long_run", [common.table(names, rows)])
    plot(curves)


if __name__ == "__main__":
    main()
