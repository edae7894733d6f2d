"""The options that commands share, and the session that they open."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:  # every command names its session's type through this module
    from pipeline.cli.session import Session as Session

Command = Callable[..., None]

_SETTINGS = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="SECTION.KEY=VALUE",
    help="Change a setting. May be repeated.",
)
_SHARED = (
    click.option("--verbose", is_flag=True, help="Show the frameworks' own logging."),
    click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object."),
    click.option(
        "--workdir",
        default="wgan-work",
        show_default=True,
        metavar="DIR",
        help="Where models, checkpoints, caches and logs are kept.",
    ),
)


def in_session(command: Command) -> Command:
    """Adds the shared options, and passes a Session made from them as the first argument."""

    @functools.wraps(command)
    def run(
        workdir: str, as_json: bool, verbose: bool, overrides: tuple[str, ...] = (), **own: Any
    ) -> None:
        from pipeline.cli.session import Session

        with Session(workdir, overrides, as_json, verbose) as session:
            command(session, **own)

    return functools.reduce(lambda decorated, option: option(decorated), _SHARED, run)


def in_session_with_settings(command: Command) -> Command:
    return _SETTINGS(in_session(command))


def on_serving_folder(command: Command) -> Command:
    """Like `in_session`, and passes the ServingFolder that the options name as the second."""

    @click.option("--name", help="Which model, if the work folder holds several.")
    @click.option("--config", metavar="FILE", help="Find the serving folder through this config.")
    @in_session
    @functools.wraps(command)
    def run(session: Any, name: str | None, config: str | None, **own: Any) -> None:
        from components.registry.change import heal
        from pipeline.local import served

        serving = served.serving_folder(session.workdir, config, name, own.get("model"))
        heal(serving)
        command(session, serving, **own)

    return run
