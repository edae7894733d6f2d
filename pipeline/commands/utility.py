"""`wgan utility`: whether adding samples to the real images helps a classifier."""

import click
from rich.console import Console

from components.ingest.sources.find import find
from components.io import storage
from components.report import notices
from components.results.utility import Utility
from pipeline.config import Config, reading
from pipeline.frontend.arguments import (
    WORKDIR,
    Images,
    Path,
    Settings,
    checked_arguments,
)
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import (
    Session,
    in_session_with_settings,
)
from pipeline.frontend.terminal import (
    MOST_CLASSES_SHOWN,
    plain_table,
    print_warnings,
)


@click.command()
@click.argument("samples")
@click.option("--data", required=True, help="The real, labelled images, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images to test on, that no generator saw.")
@in_session_with_settings
def command(session: Session, samples: str, data: str, holdout: str | None) -> None:
    """Say whether adding these labelled samples helps a classifier."""
    session.report(_measure(session, session.config(data), samples, holdout), _show)


@checked_arguments
def utility(
    samples: Images,
    data: Images,
    *,
    holdout: Images | None = None,
    settings: Settings | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> Utility:
    """Measures whether adding labelled `samples` to the real `data` helps a small classifier.

    Each is a path or a pair `(images, labels)`. `holdout` is real images to test it on.
    """
    with Child(workdir, quiet) as child:
        return child.call(
            _measure,
            child.config("data", data, settings),
            child.path("samples", samples),
            child.path("holdout", holdout),
        )


def _measure(job: Job, config: Config, samples: str, holdout: str | None) -> Utility:
    find(samples)
    if holdout:
        data = config.data.model_copy(update={"holdout": reading.anchored(holdout)})
        config = config.model_copy(update={"data": data})
    with job.scratch(config) as scratch:
        from components.classifier.utility import measure
        from components.report import utility as page
        from pipeline import utility_sets

        found = utility_sets.read(config, samples, scratch, job.workdir)
        result = Utility(
            **measure(*found),
            warnings=notices.sentences(),
            report=job.workdir / f"reports/{job.run_id}.html",
        )
        storage.write(result.report, page.render(result, found.real, found.samples))
    return result


def _show(console: Console, result: Utility) -> None:
    arms = plain_table("trained on", "balanced accuracy (95% interval)")
    for title, accuracy in result.titled_arms.items():
        arms.add_row(title, accuracy.text)
    console.print(arms)
    console.print(result.baselines)
    classes = plain_table("class", "images", "without", "with samples", "gain, in points")
    rarest = sorted(result.by_class.items(), key=lambda one: one[1].training)
    for name, one in rarest[:MOST_CLASSES_SHOWN]:
        shown = (result.compared_with, "with_samples")
        shares = (f"{one.arms[arm].value:.0%}" if one.arms else "–" for arm in shown)
        gain = one.gain.points if one.gain else "no test images"
        classes.add_row(name[:80], f"{one.training:,}", *shares, gain)
    console.print(classes)
    print_warnings(console, result.warnings)
    colour = {"helps": "green", "no_difference": "yellow", "hurts": "red"}[result.verdict]
    console.print(result.headline, style=f"bold {colour}")
    console.print(result.advice)
    console.print(f"Report  {result.report}", soft_wrap=True)
