"""The `wgan` command. Its commands import what they need when they run, so that help is instant."""

import click

from pipeline.cli import (
    clean,
    data,
    drawing,
    experiments,
    gate,
    kubeflow,
    run,
    serve,
    serving,
    tpu_check,
)
from trainer.progress import inert


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except click.UsageError as error:  # `wgan run photos/*` is answered with the files' names
            if (message := error.format_message()) != inert(message):
                raise click.UsageError(inert(message), error.ctx) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wgan-pipeline")
def main() -> None:
    """Turns a folder of images into a gated, served image generator.

    Exit codes: 0 done, 1 failed, 2 bad usage, config or data, 3 blocked by the gate.
    """


for command in (
    run.demo,
    run.run,
    data.init,
    data.data,
    gate.score,
    gate.gate,
    drawing.sample,
    drawing.export,
    serving.status,
    serving.promote,
    serving.reject,
    serving.rollback,
    serve.serve,
    clean.clean,
    kubeflow.kubeflow,
    tpu_check.tpu_check,
    experiments.tune,
    experiments.study,
):
    main.add_command(command)
