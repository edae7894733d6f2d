"""What the commands do. The command line and `import wgan` both call these.

Each finds what it can wrong before it loads a framework, so its imports come in two parts.
"""

import dataclasses
from typing import Any

from components import credentials, storage
from components.ingest.sources.find import find
from components.registry import approval, history
from components.registry import status as registry_status
from components.registry.change import heal
from components.registry.folder import ServingFolder
from components.registry.rollback import roll_back
from components.report import notices
from components.results import DataSummary, RunRecord
from pipeline import provenance, webhook
from pipeline.config import Config, reading
from pipeline.local import overlap, preflight, retention, served, unchanged
from pipeline.local.job import Job
from pipeline.results import GateResult, Promotion, Rejection, Rollback, Score, Status
from trainer.devices import cluster
from trainer.devices.tpu_check.topology import Topology
from trainer.errors import InputError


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
    heal(job.workdir.serving(config))
    overlap.check(job.workdir, config)
    workdir, source = job.workdir, preflight.check_run(config)
    if not cluster.membership().is_chief:
        with job.scratch(config) as scratch:
            from pipeline.local import follower

            follower.run(config, workdir.serving(config), scratch.folder)
        return None
    job.log_to_workdir()
    job.expect("Ingest", "Transform")
    origin = unchanged.origin(config, job.run_id, source.fingerprint)
    with workdir.exclusive(), retention.upheld(workdir, config, is_exclusive=True):
        is_alone = cluster.membership().workers == 1  # other workers would wait for ever
        record = unchanged.repeat(workdir.serving(config), origin) if is_alone else None
        if record is None:
            from pipeline.local import runner

            record = runner.run(config, workdir, origin, source.fingerprint)
    return record


def data(job: Job, config: Config, export: str | None) -> DataSummary:
    if export:
        preflight.require_writable(export, "--export")
        overlap.check_export(export, job.workdir, config)
    with job.scratch(config) as scratch:
        from components.transform import export as exporter
        from pipeline.local.preparation import prepare

        dataset = prepare(config.data, config.beam, scratch.folder, scratch.cache)
        if export:
            exporter.export(dataset, export)
    return DataSummary(**dataset.summary())


def score(job: Job, config: Config, fake: str) -> Score:
    find(fake)
    with job.scratch(config) as scratch:
        from pipeline.local import standalone

        metrics: Any = standalone.score(config, fake, scratch)
    return Score(metrics=metrics, warnings=notices.sentences())


def gate(
    job: Job, config: Config, candidate: str, holdout: str | None, baseline: str | None
) -> GateResult:
    preflight.check_candidate(candidate)
    if holdout:
        find(holdout)
    with job.scratch(config) as scratch:
        from components.report import page
        from pipeline.local import standalone

        verdict, case = standalone.gate(config, candidate, holdout, baseline, scratch)
        real = standalone.summary(case.reference)
        result = GateResult(
            **verdict.summary(),
            warnings=notices.sentences(real.warnings, verdict.checks),
            report=job.workdir / f"reports/{job.run_id}.html",
        )
        storage.write(
            result.report, page.render(result, real, provenance.of(config, job.run_id), case)
        )
    return result


def status(serving: ServingFolder, runs: int) -> Status:
    return Status(**registry_status.of(serving, runs))


def rollback(serving: ServingFolder, version: int | None, url: str | None = None) -> Rollback:
    """`url` is the webhook's, here and in the next two."""
    served.model(serving)
    result = Rollback(**dataclasses.asdict(roll_back(serving, version)))
    webhook.tell(
        url, webhook.event("rolled_back", serving.name, result.headline, **result.to_dict())
    )
    return result


def promote(
    serving: ServingFolder, run_id: str | None, by: str | None, url: str | None = None
) -> Promotion:
    result = Promotion(**dataclasses.asdict(approval.promote(serving, run_id, by)))
    webhook.tell(url, webhook.event("promoted", serving.name, result.headline, **result.to_dict()))
    return result


def reject(
    serving: ServingFolder,
    run_id: str | None,
    reason: str | None,
    by: str | None,
    url: str | None = None,
) -> Rejection:
    result = Rejection(**approval.reject(serving, run_id, reason, by))
    webhook.tell(url, webhook.event("rejected", serving.name, result.headline, **result.to_dict()))
    return result


def webhook_in(config: str | reading.Tree | None) -> str | None:
    return reading.load(config).webhook if config else None


def tpu_check(job: Job, config: Config, topology: str) -> dict[str, Any]:
    target = Topology.parse(topology)
    target.require_even_split(config.train.batch_size)
    with job.scratch(config) as scratch:
        from components.training.run import training_data
        from pipeline.local.preparation import prepare
        from trainer.devices.tpu_check.check import check

        preflight.require_networks(config.train)
        dataset = prepare(config.data, config.beam, scratch.folder)
        return check(training_data(dataset), config.train, target)
