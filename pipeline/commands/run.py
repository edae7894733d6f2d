"""`wgan run`: the whole pipeline on this machine."""

from components.io import credentials
from components.registry import history
from components.results import RunRecord
from pipeline import preflight, provenance, webhook
from pipeline.commands.job import Job
from pipeline.config import Config, reading
from pipeline.start import start
from pipeline.workdir import retention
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
    with webhook.told_of_failure(config.webhook, config.name, job.run_id, job.explain):
        record = _run(job, config)
    if record and (warning := webhook.tell(config.webhook, webhook.verdict(record))):
        record = record.model_copy(update={"warnings": [*record.warnings, warning]})
        history.save(job.workdir.serving(config), record)
    return record


def _run(job: Job, config: Config) -> RunRecord | None:
    workdir = job.workdir
    fingerprint = start(config, workdir, workdir.serving(config), "--workdir")
    if not cluster.membership().is_chief:
        with job.scratch(config) as scratch:
            from pipeline.commands import runner

            runner.follow(config, workdir.serving(config), scratch.folder)
        return None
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
