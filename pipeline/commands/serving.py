"""Finds the serving folder, and does `wgan status`, `promote`, `reject` and `rollback` there."""

import os
import re
from pathlib import Path
from typing import TypeVar
from urllib.parse import quote

from components.io import storage
from components.io.text import hours_since, minute
from components.registry import decisions, staged
from components.registry.change import heal
from components.registry.folder import ServingFolder
from components.registry.results import Promotion, Rejection, Rollback, Status
from components.registry.status import last_with_verdict
from components.registry.status import of as status_of
from pipeline import preflight, webhook
from pipeline.commands.job import Job
from pipeline.config import NAME_PATTERN, reading
from pipeline.workdir import overlap
from pipeline.workdir.layout import Workdir
from trainer.common import progress
from trainer.common.errors import InputError, WganError

Decision = TypeVar("Decision", Promotion, Rejection, Rollback)
Source = str | reading.Tree | None  # a config, as a file or a dict
HOW_TO_SERVE = (
    "Run `wgan demo` or `wgan run` first, or point to another folder with --workdir or --config."
)


def serving_folder(
    workdir: Workdir, config: Source, name: str | None, model: str | None = None
) -> ServingFolder:
    """Healed. A command that is given a `model` by its path needs it only for the verdict."""
    heal(serving := _find(workdir, config, name, model))
    return serving


def _find(workdir: Workdir, config: Source, name: str | None, model: str | None) -> ServingFolder:
    if config:
        if isinstance(config, str) and not reading.is_config_file(config):
            raise InputError(f"--config {config}: name a .yaml file.")
        return workdir.serving(reading.load(config, {"name": name} if name else {}))
    root = workdir / "serving"
    if name:
        if not re.fullmatch(NAME_PATTERN, name):
            raise InputError(
                f"--name {name[:80]}: a name is up to 63 letters, digits, dots, - and _."
            )
        return ServingFolder(storage.join(root, name))
    names = sorted(os.listdir(root)) if os.path.isdir(root) else []
    folders = [path for path in (storage.join(root, name) for name in names) if os.path.isdir(path)]
    folders = [path for path in folders if _is_in_use(ServingFolder(path))] or folders
    if len(folders) > 1 and model:
        on_its_path = os.path.abspath(model).split("/")  # a run's artifacts go by name too
        folders = [path for path in folders if os.path.basename(path) in on_its_path][:1]
    if len(folders) > 1:
        listed = ", ".join(map(os.path.basename, folders))
        raise InputError(f"{root} holds several models ({listed}). Choose one with --name.")
    return ServingFolder(folders[0] if folders else root)


def _is_in_use(serving: ServingFolder) -> bool:
    return bool(serving.served() or staged.waiting(serving))


def served_model(serving: ServingFolder) -> str:
    version = serving.served()
    if version is None:
        usual = "`wgan promote` serves a staged one." if staged.waiting(serving) else HOW_TO_SERVE
        advice = " ".join(serving.concerns()) or usual
        raise InputError(f"No model is served in {serving.path}. {advice}")
    return serving.version_path(version)


def status(serving: ServingFolder, runs: int) -> Status:
    return Status(**status_of(serving, runs))


def require_recent_verdict(serving: ServingFolder, hours: float) -> None:
    last = last_with_verdict(serving)
    if not (last and last.time and hours_since(last.time) <= hours):
        since = f"The last was at {minute(last.time)} UTC." if last else "None is on record."
        raise WganError(
            f"No run has reached a verdict in {serving.path} for {hours:g} hours. {since} Check "
            "the schedule, and see `wgan status` for runs that failed."
        )


def write_runs_page(job: Job, serving: ServingFolder, out: str) -> None:
    if not out.lower().endswith(".html") or os.path.isdir(out):
        raise InputError(f"--out {out}: name an .html file.")
    preflight.require_writable(os.path.dirname(out), "--out")
    overlap.check_file(out, job.workdir, serving.path, [])
    if storage.is_file(out) and b"<title>Runs of " not in storage.read(out):
        raise InputError(
            f"--out {out} is not a page of runs, and would be lost. Name another file."
        )
    with job.temporary_log():
        from components.report import runs

        storage.write(out, runs.render(serving, _address))
    progress.finish("Page", out)


def _address(path: str) -> str:
    if storage.is_remote(path):  # Google's is the one store with a usual address for a browser
        return quote(path.replace("gs://", "https://storage.cloud.google.com/"), safe="/:")
    return Path(path).absolute().as_uri()


def promote(
    serving: ServingFolder, run_id: str | None, by: str | None, config: Source
) -> Promotion:
    return _told("promoted", serving, config, decisions.promote(serving, run_id, by))


def reject(
    serving: ServingFolder, run_id: str | None, reason: str | None, by: str | None, config: Source
) -> Rejection:
    return _told("rejected", serving, config, decisions.reject(serving, run_id, reason, by))


def rollback(serving: ServingFolder, version: int | None, config: Source) -> Rollback:
    served_model(serving)
    return _told("rolled_back", serving, config, decisions.roll_back(serving, version))


def _told(event: str, serving: ServingFolder, config: Source, decision: Decision) -> Decision:
    told = webhook.event(event, serving.name, decision.headline, **decision.to_dict())
    webhook.tell(reading.load(config).webhook if config else None, told)
    return decision
