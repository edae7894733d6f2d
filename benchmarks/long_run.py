"""How the excess distance falls as one run is continued, at three widths and two image sizes.

python -m benchmarks.long_run [NAME ...]

It measures what is not yet in build/benchmarks/long_run, and rewrites its table and its plot in
docs/speed.md. With names, such as `run-flowers-128-16`, it measures only the runs that begin so.
"""

from collections.abc import Sequence

from matplotlib.figure import Figure

from benchmarks import common
from benchmarks.photos.ruler import Ruler
from benchmarks.step_cost import step_seconds
from benchmarks.zoo_keeper import keeper_of
from components.training.run import training_data
from trainer.common import progress

RUNS = {  # the budgets of each data set and width, in steps
    ("flowers-128", 8): (625, 2_500),
    ("flowers-128", 16): (625, 2_500, 10_000, 25_000),
    ("flowers-128", 32): (625, 2_500, 10_000, 100_000),
    ("cells-256", 16): (625, 2_500),
}
PLOT = common.PAGE.with_name("long-run.png")


def excess(data: str, width: int, steps: int) -> float:
    """Trains to that many steps, going on from any shorter run, and scores the model."""
    keeper = keeper_of(data)
    return Ruler(keeper).excess(keeper.train(f"width-{width}-{steps}", width=width, steps=steps))


def pace(data: str, width: int) -> float:
    """CPU seconds for each step."""
    return step_seconds(training_data(keeper_of(data).dataset), width=width)


def curve(data: str, width: int, budgets: Sequence[int]) -> list[dict[str, float]]:
    """The points that are measured so far."""
    found = {n: common.kept("long_run", "run", excess, data, width, n) for n in budgets}
    seconds = common.kept("long_run", "pace", pace, data, width)
    return [
        {"steps": steps, "minutes": steps * seconds / 60, "excess": value}
        for steps, value in found.items()
        if seconds and value is not None
    ]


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
        axes.xaxis.set_minor_formatter("")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("excess distance")
    figure.axes[0].legend()
    figure.savefig(PLOT, dpi=100)


def main() -> None:
    progress.LOGGER.disabled = True
    curves = {run: curve(*run, budgets) for run, budgets in RUNS.items()}
    columns = sorted({steps for budgets in RUNS.values() for steps in budgets})
    rows = []
    for (data, width), points in curves.items():
        cells = {one["steps"]: "{excess:,.0f} ({minutes:.0f} min)".format(**one) for one in points}
        title = "{}, {} px".format(*data.split("-"))
        rows.append([title, width, *(cells.get(steps, "") for steps in columns)])
    names = ["data", "width", *(f"{steps:,} steps" for steps in columns)]
    common.rewrite("long_run", [common.table(names, rows)])
    plot(curves)


if __name__ == "__main__":
    main()
