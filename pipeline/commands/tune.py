"""`wgan tune`: searches for training settings, and writes a config with the best."""

import os
import re
import shlex
from typing import Any

import click
import yaml
from rich.console import Console

from components.io import credentials, storage
from components.io.text import figure
from pipeline import preflight
from pipeline.config import Config, reading
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, amount, in_session_with_settings
from pipeline.frontend.terminal import plain_table
from pipeline.workdir import overlap
from trainer.common import progress
from trainer.common.errors import InputError
from trainer.common.hashes import digest
from trainer.networks import source

_HEADER = "# Written by `wgan tune`, which may overwrite it.\n"


@click.command()
@click.argument("data_or_config")
@click.option(
    "--out", default="tuned.yaml", show_default=True, metavar="FILE", help="The config to write."
)
@amount("--minutes", default=15, help="For the whole search; raise it to go on with one.")
@amount("--trial-seconds", default=40, help="Of training, in each trial.")
@in_session_with_settings
def command(
    session: Session, data_or_config: str, out: str, minutes: float, trial_seconds: float
) -> None:
    """Search for the penalty weight, learning rates and critic steps."""
    config = session.config(data_or_config)
    session.report(_tune(session, config, out, minutes, trial_seconds), _show)


def _tune(
    job: Job, config: Config, out: str, minutes: float, trial_seconds: float
) -> dict[str, Any]:
    preflight.check_run(config)
    check_target(out)
    overlap.check_output(out, "--out", job.workdir, job.workdir.serving(config).path, [])
    if not 60 * minutes >= 2 * trial_seconds:
        raise InputError(
            "--minutes must leave time for two trials. Raise it, or lower --trial-seconds."
        )
    with job.scratch(config) as scratch, job.workdir.exclusive():
        from components.transform.transform import prepare
        from pipeline.experiments import search
        from pipeline.experiments.yardstick import Yardstick, extractor_for
        from trainer.devices import strategy

        strategy.place(config.train)
        preflight.require_networks(config.train)
        extractor_for(config.gate)
        dataset = prepare(config.data, config.beam, scratch.folder)
        yardstick = Yardstick(dataset, config.gate)
        facts = [dataset.fingerprint, config.train.identity(), yardstick.choice.title]
        own_code = source.fingerprint(config.train.network)
        key = digest([*facts, trial_seconds] + [own_code] * bool(own_code))
        os.makedirs(job.workdir / "tuning", exist_ok=True)
        journal = job.workdir / f"tuning/{key}.log"
        result = search.search(
            yardstick, config.train, search.Budget(minutes, trial_seconds), journal
        )
    check_target(out)  # again, since the search may have taken hours
    write_tuned_config(out, config, result["settings"])
    protocol = {"extractor": yardstick.choice.name, "samples": len(yardstick.scored_rows)}
    return result | protocol | {"config": out}


def check_target(path: str) -> None:
    """Raises InputError unless `path` is a writable YAML file, new or written by `wgan tune`."""
    if not reading.is_config_file(path):
        raise InputError(f"--out {path}: name a .yaml file.")
    preflight.require_writable(os.path.dirname(path), "--out")
    if storage.is_file(path) and not storage.read(path).startswith(_HEADER.encode()):
        raise InputError(f"--out {path} already exists. Name another file.")


def write_tuned_config(path: str, config: Config, settings: dict[str, Any]) -> None:
    """Writes the config with the tuned `train` settings, and without its secrets."""
    tree = config.model_dump(mode="json", exclude_unset=True)
    if tree.pop("webhook", None):
        progress.warn(f"{path} leaves out the webhook, which is a secret. Set WGAN_WEBHOOK.")
    if flags := credentials.secret_flags(config.beam.args):
        tree["beam"]["args"] = credentials.hidden(config.beam.args, _variable)
        variables = ", ".join(map(_variable, flags))
        progress.warn(f"{path} takes the secrets in beam.args from the environment: {variables}.")
    tree["train"] = tree.get("train", {}) | settings
    storage.write(path, (_HEADER + yaml.safe_dump(tree, sort_keys=False)).encode())


def _variable(flag: str) -> str:
    return "${" + re.sub(r"\W", "_", flag.lstrip("-")).upper() + "}"


def _show(console: Console, result: dict[str, Any]) -> None:
    table = plain_table("setting", "best")
    for name, value in result["settings"].items():
        table.add_row(f"train.{name}", f"{value:g}")
    console.print(table)
    best, before = (figure(result[key]) for key in ("frechet", "frechet_before"))
    console.print(
        f"The best of {len(result['trials'])} trials scored {best}, and the settings given "
        f"{before} ({result['extractor']}, {result['samples']:,} samples)."
    )
    console.print(f"Next: wgan run {shlex.quote(result['config'])}", style="bold", soft_wrap=True)
