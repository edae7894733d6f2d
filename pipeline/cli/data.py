"""`wgan data` and `wgan init`."""

import click

from pipeline.cli import options


@click.command()
@click.argument("data_or_config", metavar="DATA")
@click.option("--export", metavar="DIR", help="Write every used image there, as training sees it.")
@options.in_session_with_settings
def data(session: "options.Session", data_or_config: str, export: str | None) -> None:
    """Read a collection of images, and say what is used and what is skipped."""
    from pipeline.cli import views
    from pipeline.local import commands

    summary = commands.data(session, session.config(data_or_config), export)
    session.report({"data": summary.to_dict()}, lambda console, _: views.data(console, summary))


@click.command()
@click.argument("data_path", metavar="DATA")
@click.option(
    "--out", default="wgan.yaml", show_default=True, metavar="FILE", help="Where to write it."
)
def init(data_path: str, out: str) -> None:
    """Write a short, commented config that suits the images."""
    from pipeline.cli.session import Session
    from pipeline.config import starter

    with Session() as session:
        starter.write(data_path, out)
    session.out.print(f"Wrote {out}. Next: wgan run {out}", soft_wrap=True)
