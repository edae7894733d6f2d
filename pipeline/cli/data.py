"""`wgan data` and `wgan init`."""

import click

from pipeline.cli import options


@click.command()
@click.argument("data_or_config", metavar="DATA")
@click.option("--export", metavar="DIR", help="Write every used image there, as training sees it.")
@options.settings
@options.workdir
@options.as_json
@options.verbose
def data(
    data_or_config: str,
    export: str | None,
    overrides: tuple[str, ...],
    workdir: str,
    as_json: bool,
    verbose: bool,
) -> None:
    """Read a collection of images, and say what is used and what is skipped."""
    from components.ingest.sources.find import find
    from pipeline import config_file, preflight
    from pipeline.cli import views
    from pipeline.cli.session import session

    with session(as_json, verbose) as current:
        config = config_file.load(data_or_config, overrides)
        find(config.data.path)
        if export:
            preflight.require_writable(export, "--export")
        with current.scratch(workdir, config) as scratch:
            from components.transform import export as exporter
            from pipeline.preparation import prepare

            dataset = prepare(config.data, config.beam, scratch.folder)
            if export:
                exporter.export(dataset, export)
    if as_json:
        current.print_json({"data": dataset.summary()})
    else:
        views.data(current.out, dataset.summary())


@click.command()
@click.argument("data_path", metavar="DATA")
@click.option(
    "--out", default="wgan.yaml", show_default=True, metavar="FILE", help="Where to write it."
)
def init(data_path: str, out: str) -> None:
    """Write a short, commented config that suits the images."""
    from pipeline import starter_config
    from pipeline.cli.session import session

    with session() as current:
        starter_config.write(data_path, out)
    current.out.print(f"Wrote {out}. Next: wgan run {out}", soft_wrap=True)
