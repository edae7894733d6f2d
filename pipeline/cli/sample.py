"""`wgan sample`."""

from typing import TYPE_CHECKING

import click

from pipeline.cli import options

if TYPE_CHECKING:
    from pipeline.cli.session import Session


@click.command()
@click.option(
    "--out", required=True, metavar="PATH", help="A folder, or one grid if it ends in .png."
)
@click.option(
    "-n", "count", type=click.IntRange(1), default=64, show_default=True, help="How many."
)
@click.option(
    "--seed",
    type=click.IntRange(-(2**62), 2**62),
    metavar="INTEGER",
    default=0,
    help="The first image's seed; the others follow it.",
)
@click.option("--label", help="A class's name or number, for a conditional model.")
@click.option("--name", help="Which model, if the work folder serves several.")
@click.option("--config", metavar="FILE", help="Find the serving folder through this config.")
@options.in_session
def sample(
    session: "Session",
    out: str,
    count: int,
    seed: int,
    label: str | None,
    name: str | None,
    config: str | None,
) -> None:
    """Write images from the served model."""
    from pipeline import served
    from pipeline.cli import views

    model = served.find(session.workdir, config, name)
    request = served.Request(out, range(seed, seed + count), served.label_number(model, label))
    request.check(model)
    with session.temporary_log():
        from pipeline import sampling

        sampling.write(model, request)
    session.report({"model": model, "images": count, "out": out}, views.sample)
