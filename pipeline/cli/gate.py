"""`wgan score` and `wgan gate`."""

import click

from pipeline.cli import options


@click.command()
@click.argument("real")
@click.argument("fake")
@options.settings
@options.workdir
@options.as_json
@options.verbose
def score(
    real: str, fake: str, overrides: tuple[str, ...], workdir: str, as_json: bool, verbose: bool
) -> None:
    """Measure how alike two collections of images are."""
    from components.ingest.sources.find import find
    from pipeline import config_file
    from pipeline.cli import views
    from pipeline.cli.session import session

    with session(as_json, verbose) as current:
        config = config_file.load(real, overrides)
        find(config.data.path)
        find(fake)
        with current.scratch(workdir, config) as scratch:
            from pipeline import standalone

            metrics = standalone.score(config, fake, scratch)
    if as_json:
        current.print_json({"metrics": metrics})
    else:
        views.metrics(current.out, metrics)


@click.command()
@click.argument("candidate")
@click.option("--data", required=True, help="The images that it was trained on, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images that it never saw.")
@click.option("--baseline", metavar="MODEL", help="A model, or its samples, to be no worse than.")
@options.settings
@options.workdir
@options.as_json
@options.verbose
def gate(
    candidate: str,
    data: str,
    holdout: str | None,
    baseline: str | None,
    overrides: tuple[str, ...],
    workdir: str,
    as_json: bool,
    verbose: bool,
) -> None:
    """Judge a SavedModel, or a folder of generated images, trained anywhere."""
    from components.ingest.sources.find import find
    from pipeline import config_file, preflight
    from pipeline.cli import views
    from pipeline.cli.session import session

    with session(as_json, verbose) as current:
        config = config_file.load(data, overrides)
        for path in filter(None, (config.data.path, holdout)):
            find(path)
        preflight.check_candidate(candidate)
        with current.scratch(workdir, config) as scratch:
            from pipeline import standalone

            result = standalone.gate(config, candidate, holdout, baseline, scratch).summary()
    if as_json:
        current.print_json(result)
    else:
        views.verdict(current.out, result)
    current.end_with(result["verdict"])
