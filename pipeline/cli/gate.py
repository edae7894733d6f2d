"""`wgan score` and `wgan gate`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.cli.session import Session


@click.command()
@click.argument("real")
@click.argument("fake")
@options.in_session_with_settings
def score(session: "Session", real: str, fake: str) -> None:
    """Measure how alike two collections of images are."""
    from components.ingest.sources.find import find
    from pipeline.cli import views

    config = session.config(real)
    find(fake)
    with session.scratch(config) as scratch:
        from pipeline.local import standalone

        metrics = standalone.score(config, fake, scratch)
    session.report({"metrics": metrics}, views.metrics)


@click.command()
@click.argument("candidate")
@click.option("--data", required=True, help="The images that it was trained on, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images that it never saw.")
@click.option("--baseline", metavar="MODEL", help="A model, or its samples, to be no worse than.")
@options.in_session_with_settings
def gate(
    session: "Session", candidate: str, data: str, holdout: str | None, baseline: str | None
) -> None:
    """Judge a SavedModel, or a folder of generated images, trained anywhere."""
    from components import storage
    from components.ingest.sources.find import find
    from pipeline import provenance
    from pipeline.cli import views
    from pipeline.local import preflight

    config = session.config(data)
    preflight.check_candidate(candidate)
    if holdout:
        find(holdout)
    with session.scratch(config) as scratch:
        from pipeline.local import standalone

        verdict, case = standalone.gate(config, candidate, holdout, baseline, scratch)
        path = session.workdir / f"reports/{session.run_id}.html"
        storage.write(path, standalone.report(verdict, case, provenance.of(config, session.run_id)))
    session.report(verdict.summary() | {"report": path}, views.gate)
