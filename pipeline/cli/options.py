"""Options that several commands share."""

import click

settings = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="SECTION.KEY=VALUE",
    help="Change a setting. May be repeated.",
)
workdir = click.option(
    "--workdir",
    default="wgan-work",
    show_default=True,
    metavar="DIR",
    help="Where models, checkpoints, caches and logs are kept.",
)
as_json = click.option(
    "--json", "as_json", is_flag=True, help="Print the result as one JSON object."
)
verbose = click.option("--verbose", is_flag=True, help="Show the frameworks' own logging.")
