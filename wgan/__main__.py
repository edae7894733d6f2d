"""The `wgan` command. It loads only the subcommand that is asked for."""

import importlib
import pkgutil

import click

from pipeline import commands
from trainer.common.progress import escape_controls


class _Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return [one.name.replace("_", "-") for one in pkgutil.iter_modules(commands.__path__)]

    def get_command(self, context: click.Context, name: str) -> click.Command | None:
        if name not in self.list_commands(context):
            return None
        return importlib.import_module(f"{commands.__name__}.{name.replace('-', '_')}").command

    def resolve_command(
        self, context: click.Context, words: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if words[0] not in (names := self.list_commands(context)):
            # Click suggests the nearest of those that are added.
            self.commands = dict.fromkeys(names, self)
        return super().resolve_command(context, words)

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


if __name__ == "__main__":
    main(prog_name="wgan")
