"""`wgan clean`."""

from collections import Counter
from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from rich.console import Console

    from pipeline.results import Cleaned


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and remove nothing.")
@click.option("--config", metavar="FILE", help="Also clean this config's Beam --temp_location.")
@options.in_session
def clean(session: "options.Session", dry_run: bool, config: str | None) -> None:
    """Free what can be made again, and every copy of your images. Models and verdicts stay."""
    from pipeline.local import retention

    settings = session.config(config) if config else None
    session.report(retention.clean(session.workdir, settings, dry_run), _view)


def _view(console: "Console", result: "Cleaned") -> None:
    from rich.filesize import decimal

    sizes: Counter[str] = Counter()
    for one in result.removed:
        sizes[one.kind] += one.bytes
    for kind, size in sizes.most_common():
        console.print(f"{decimal(size):>10}  {kind}")
    verb = "Would free" if result.dry_run else "Freed"
    outcome = f"{verb} {decimal(result.bytes)}" if sizes else "Nothing to free"
    console.print(f"{outcome} in {result.workdir}.", soft_wrap=True)
