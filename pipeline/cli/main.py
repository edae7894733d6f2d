"""The `wgan` command. No framework is loaded until a command needs it."""

import click

from pipeline.cli import kubeflow, serving, training
from trainer.common.progress import escape_controls


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> object:
        try:
            return super().invoke(context)
        except click.UsageError as error:  # `wgan run photos/*` is answered with the files' names
            if (message := error.format_message()) != escape_controls(message):
                raise click.UsageError(escape_controls(message), error.ctx) from None
            raise


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="wgan-pipeline")
def main() -> None:
    """Turns a folder of images into a gated, served image generator.

    Exit codes: 0 done, 1 failed, 2 bad usage, config or data, 3 blocked by the gate.
    """


for command in (
    training.demo_command,
    training.run_command,
    training.init_command,
    training.data_command,
    training.score_command,
    training.gate_command,
    serving.sample_command,
    training.utility_command,
    serving.export_command,
    serving.status_command,
    serving.promote_command,
    serving.reject_command,
    serving.rollback_command,
    serving.serve_command,
    training.clean_command,
    kubeflow.kubeflow_group,
    training.tpu_check_command,
    training.tune_command,
    training.study_command,
):
    main.add_command(command)
