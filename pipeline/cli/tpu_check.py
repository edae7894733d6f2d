"""`wgan tpu-check`."""

import sys

import click

from pipeline.cli import options


@click.command("tpu-check")
@click.argument("data_or_config")
@click.option("--topology", default="v5e:2x2", show_default=True, help="The TPU to compile for.")
@options.settings
@options.workdir
@options.as_json
@options.verbose
def tpu_check(
    data_or_config: str,
    topology: str,
    overrides: tuple[str, ...],
    workdir: str,
    as_json: bool,
    verbose: bool,
) -> None:
    """Compile the training step for a TPU, without one."""
    from components.ingest.sources.find import find
    from pipeline import config_file
    from pipeline.cli import views
    from pipeline.cli.session import FAILED, session
    from trainer.tpu_check.topology import Topology

    with session(as_json, verbose) as current:
        config = config_file.load(data_or_config, overrides)
        target = Topology.parse(topology)
        target.require_even_split(config.train.batch_size)
        find(config.data.path)
        with current.scratch(workdir, config) as scratch:
            from components.training.run import training_data
            from pipeline.preparation import prepare
            from trainer.tpu_check.check import check

            dataset = prepare(config.data, config.beam, scratch.folder)
            result = check(training_data(dataset), config.train, target)
    if as_json:
        current.print_json(result)
    else:
        views.tpu_check(current.out, result)
    sys.exit(0 if result["compiles"] and result["fits"] else FAILED)
