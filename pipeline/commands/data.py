"""`wgan data`."""

from components.results import DataSummary
from pipeline import preflight
from pipeline.commands.job import Job
from pipeline.config import Config
from pipeline.workdir import overlap


def data(job: Job, config: Config, export: str | None) -> DataSummary:
    if export:
        preflight.require_writable(export, "--export")
        overlap.check_export(export, job.workdir, config)
    with job.scratch(config) as scratch:
        from components.transform import export as exporter
        from components.transform.transform import prepare

        dataset = prepare(config.data, config.beam, scratch.folder, scratch.cache)
        if export:
            exporter.export(dataset, export)
    return DataSummary(**dataset.summary())
