"""`wgan clean`: frees what can be made again."""

from collections import Counter

import click
from rich.console import Console
from rich.filesize import decimal

from pipeline.frontend.session import Session, in_session
from pipeline.workdir import retention
from pipeline.workdir.retention import Cleaned


@click.command()
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and remove nothing.")
@click.option("--config", metavar="FILE", help="Also clean this config's Beam --temp_location.")
@in_session
def command(session: Session, dry_run: bool, config: str | None) -> None:
    """Free what can be made again, and every copy of your images. Models and verdicts stay."""
    settings = session.config(config) if config else None
    session.report(retention.clean(session.workdir, settings, dry_run), _show)


def _show(console: Console, result: Cleaned) -> None:
    sizes: Counter[str] = Counter()
    for one in result.removed:
        sizes[one.kind] += one.bytes
    for kind, size in sizes.most_common():
        console.print(f"{decimal(size):>10}  {kind}")
    verb = "Would free" if result.dry_run else "Freed"
    outcome = f"{verb} {decimal(result.bytes)}" if sizes else "Nothing to free"
    console.print(f"{outcome} in {result.workdir}.", soft_wrap=True)
