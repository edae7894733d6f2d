"""`wgan score` and `wgan gate`."""

import click

from pipeline.cli import options


@click.command()
@click.argument("real")
@click.argument("fake")
@options.in_session_with_settings
def score(session: "options.Session", real: str, fake: str) -> None:
    """Measure how alike two collections of images are."""
    from pipeline.cli import views
    from pipeline.local import commands

    session.report(commands.score(session, session.config(real), fake), views.score)


@click.command()
@click.argument("candidate")
@click.option("--data", required=True, help="The images that it was trained on, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images that it never saw.")
@click.option("--baseline", metavar="MODEL", help="A model, or its samples, to be no worse than.")
@options.in_session_with_settings
def gate(
    session: "options.Session", candidate: str, data: str, holdout: str | None, baseline: str | None
) -> None:
    """Judge a SavedModel, an ONNX file or generated images, trained anywhere."""
    from pipeline.cli import views
    from pipeline.local import commands

    result = commands.gate(session, session.config(data), candidate, holdout, baseline)
    session.report(result, views.gate)
