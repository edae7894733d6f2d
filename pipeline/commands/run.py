"""`wgan run`: the whole pipeline on this machine."""

import os
from collections.abc import Callable

from components.io import credentials
from components.registry import history
from components.registry.folder import ServingFolder
from components.results import RunRecord
from pipeline import failure, preflight, provenance, webhook
from pipeline.commands.job import Job
from pipeline.config import Config, reading
from pipeline.start import start
from pipeline.workdir import overlap, retention
from trainer.common.errors import InputError
from trainer.devices import cluster


def config_to_run(
    source: str | reading.Tree, overrides: reading.Overrides, defaults: reading.Tree | None = None
) -> Config:
    """A night whose config is refused has failed too."""
    try:
        return reading.load(source, overrides, defaults)
    except InputError as error:
        url, name = (reading.stated(source, overrides, key) for key in ("webhook", "name"))
        name = name or Config.model_fields["name"].default
        webhook.tell(url, webhook.failure(name, credentials.redacted(str(error))))
        raise


def run(job: Job, config: Config) -> RunRecord | None:
    """None on a worker other than the chief, which only helps to train."""
    with failure.reported(
        failure.Run(config.name, job.run_id, config.webhook), job.explain
    ) as note:
        record = _run(job, config, note)
    if record and (warning := webhook.tell(config.webhook, webhook.verdict(record))):
        record = record.model_copy(update={"warnings": [*record.warnings, warning]})
        history.save(job.workdir.serving(config), record)
    return record


def _run(
    job: Job, config: Config, record_failure_in: Callable[[ServingFolder], None]
) -> RunRecord | None:
    workdir, serving = job.workdir, job.workdir.serving(config)
    overlap.check(workdir, config)
    # A mistake in a first command leaves nothing behind.
    if config.serving.path or os.path.isdir(serving.path):
        record_failure_in(serving)
    fingerprint = start(config, workdir, serving, "--workdir")
    if not cluster.membership().is_chief:
        with job.scratch(config) as scratch:
            from pipeline.commands import runner

            runner.follow(config, workdir.serving(config), scratch.folder)
        return None
    record_failure_in(serving)
    preflight.require_room_for_tiles(config.data, workdir.shared(config))
    job.log_to_workdir()
    job.expect("Ingest", "Transform")
    origin = provenance.origin(config, job.run_id, fingerprint)
    with workdir.exclusive(), retention.upheld(workdir, config, is_exclusive=True):
        is_alone = cluster.membership().workers == 1  # other workers would wait for ever
        record = provenance.repeat(workdir.serving(config), origin) if is_alone else None
        if record is None:
            from pipeline.commands import runner

            record = runner.run(config, workdir, origin, fingerprint)
    return record
