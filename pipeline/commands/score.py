"""`wgan score`: how alike two collections of images are."""

import math
from typing import Any

import click
from rich.console import Console

from components.ingest.index import Row
from components.ingest.sources.find import find
from components.report import notices
from components.results import Metrics, Shown
from components.settings import DataSettings
from components.transform import fit
from pipeline.config import Config
from pipeline.frontend.arguments import WORKDIR, Images, Path, Settings, checked_arguments
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.frontend.terminal import plain_table, print_warnings
from pipeline.workdir.layout import Scratch
from trainer.common import progress
from trainer.common.names import private
from trainer.common.pictures import ImageShape


class Score(Shown):
    """Holds the metrics that compare two collections of images, and any warnings."""

    metrics: Metrics
    warnings: list[str]

    def __repr__(self) -> str:
        return f"<Score: {self.metrics.distance_text}>"

    __str__ = __repr__


@click.command()
@click.argument("real")
@click.argument("fake")
@in_session_with_settings
def command(session: Session, real: str, fake: str) -> None:
    """Measure how alike two collections of images are."""
    session.report(_score(session, session.config(real), fake), _show)


@checked_arguments
def score(
    real: Images,
    fake: Images,
    *,
    settings: Settings | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> Score:
    """Measures how alike two collections of images are. Each is a path or an array."""
    with Child(workdir, quiet) as child:
        return child.call(_score, child.config("real", real, settings), child.path("fake", fake))


def _score(job: Job, config: Config, fake: str) -> Score:
    find(fake)
    with job.scratch(config) as scratch:
        metrics: Any = _metrics(config, fake, scratch)
    return Score(metrics=metrics, warnings=notices.sentences())


def _metrics(config: Config, fake: str, scratch: Scratch) -> dict[str, Any]:
    from components.evaluator import scoring
    from components.evaluator.extractors import catalog
    from components.transform import groups
    from pipeline.comparison import Comparison

    comparison, choice = Comparison(config, scratch), catalog.settle(config.gate)
    side = catalog.KINDS[choice.name].side
    rows = {"real": comparison.decode("real", config.data.path, side)}
    rows["fake"] = comparison.decode("fake", fake, side, like="real")
    comparison.warn_of_sheets("fake", fake, "real")
    sets = [(comparison.folder(name), some) for name, some in rows.items()]
    if shape := _common_shape(rows["real"], rows["fake"], config.data, side):
        fitted = (comparison.fitted(name, shape, whole=True, keep_repeats=True) for name in rows)
        sets = [(images.dataset.folder, images.rows) for images in fitted]
    (real_folder, real), (fake_folder, own) = sets
    own = groups.assigned(comparison.relabelled("fake", own, real))
    both = (real_folder, groups.assigned(real)), (fake_folder, own)
    figures = scoring.score_collections(*both, choice, comparison.workers())
    known = {row.content_hash for row in real}
    if shared := [row.name for row in own if row.content_hash in known]:
        progress.warn(
            f"The real images include {len(shared):,} of the {len(own):,} generated ones, "
            f"such as {private(min(shared))}, which flatters every figure. Leave them out with "
            "data.exclude."
        )
    return figures | {"shared_images": len(shared)}


def _common_shape(
    real: list[Row], fake: list[Row], data: DataSettings, side: int
) -> ImageShape | None:
    """Chooses one, unless they have one size. An extractor tells enlarged images from sharp."""
    from pipeline.comparison import shrunk

    sizes = [[(row.height, row.width) for row in rows] for rows in (real, fake)]
    if len({*sizes[0], *sizes[1], *filter(None, [data.sides])}) == 1:
        return None
    usual = [sorted(some, key=math.prod)[len(some) // 2] for some in sizes]
    smaller = min(usual, key=math.prod)
    height, width = data.sides or shrunk(smaller, side / min(smaller))
    theirs, own = (
        f"{'' if len(set(some)) == 1 else 'typically '}{w}×{h}"
        for some, (h, w) in zip(sizes, usual, strict=True)
    )
    progress.warn(
        f"The real images are {theirs} px and the generated ones {own}, so both are scored at "
        f"{width}×{height}. To choose another size, set data.size."
    )
    return height, width, fit.choose_shape(real + fake, data)[2]


def _show(console: Console, result: Score) -> None:
    console.print(result.metrics.distance_text, style="bold")
    table = plain_table("metric", "value")
    for row in result.metrics.other_figures.items():
        table.add_row(*row)
    console.print(table)
    print_warnings(console, result.warnings)
