"""`wgan run` and `wgan demo`."""

from typing import Any

import click

from pipeline.cli import options

# A fixed number of steps, so that a slower machine gets the same model.
DEMO_SETTINGS: dict[str, Any] = {
    "name": "fashion-mnist",
    "train": {"steps": 5000, "batch_size": 32},
    "gate": {"extractor": "resnet18", "samples": 1000},
}


@click.command()
@click.argument("data_or_config")
@options.settings
@options.workdir
@options.as_json
@options.verbose
def run(data_or_config: str, **given: Any) -> None:
    """Train, gate and push a generator from images or a config file."""
    _run(data_or_config, {}, **given)


@click.command()
@options.settings
@options.workdir
@options.as_json
@options.verbose
def demo(**given: Any) -> None:
    """Run the whole pipeline on the bundled Fashion-MNIST sample."""
    from pipeline.sample import ARCHIVE

    _run(str(ARCHIVE), DEMO_SETTINGS, **given)


def _run(
    data_or_config: str,
    defaults: dict[str, Any],
    overrides: tuple[str, ...],
    workdir: str,
    as_json: bool,
    verbose: bool,
) -> None:
    from pipeline import config_file, preflight
    from pipeline.cli import views
    from pipeline.cli.session import session
    from pipeline.workdir import Workdir, new_run_id
    from trainer import cluster

    with session(as_json, verbose) as current:
        config = config_file.load(data_or_config, overrides, defaults)
        work, run_id = Workdir.at(workdir), new_run_id()
        source = preflight.check_run(config)
        if not cluster.membership().is_chief:
            with current.scratch(workdir, config) as scratch:
                from pipeline import follower

                follower.run(config, work.serving(config), scratch.folder)
            return
        work.create()
        with work.exclusive():
            current.divert_logging(work / f"logs/{run_id}.log")
            current.display.expect("Ingest", "Transform")
            from pipeline import local_runner

            result = local_runner.run(config, work, run_id, source.fingerprint)
    if as_json:
        current.print_json(result)
    else:
        views.run(current.out, result)
    current.end_with(result["verdict"])
