"""`wgan score` and `wgan gate`."""

from typing import Any

from components.ingest.sources.find import find
from components.io import model_files, privacy, storage
from components.report import notices
from pipeline import preflight, provenance
from pipeline.commands.job import Job
from pipeline.config import Config
from pipeline.results import GateResult, Score
from trainer.common import progress


def score(job: Job, config: Config, fake: str) -> Score:
    find(fake)
    with job.scratch(config) as scratch:
        from pipeline.commands import standalone

        metrics: Any = standalone.score(config, fake, scratch)
    return Score(metrics=metrics, warnings=notices.sentences())


def _version_in(path: str) -> str:
    if model_files.is_runnable(path) or not (model := model_files.highest_version(path)):
        return path
    progress.warn(f"{path} holds numbered versions, and the highest is used: {model}.")
    return model


def gate(
    job: Job, config: Config, candidate: str, holdout: str | None, baseline: str | None
) -> GateResult:
    candidate = _version_in(candidate)
    baseline = baseline and _version_in(baseline)
    preflight.check_candidate(candidate)
    if holdout := holdout or config.data.test_path:
        find(holdout)
    with job.scratch(config) as scratch:
        from components.report import page
        from pipeline.commands import standalone

        verdict, case = standalone.gate(config, candidate, holdout, baseline, scratch, job.workdir)
        real = standalone.summary(case.reference)
        result = GateResult(
            **verdict.summary(),
            warnings=notices.sentences(real.warnings, verdict.checks, verdict.classes),
            report=job.workdir / f"reports/{job.run_id}.html",
            shareable_report=job.workdir / f"reports/{job.run_id}-shareable.html",
        )
        origin, models = provenance.of(config, job.run_id), (case.candidate, case.baseline)
        storage.write(result.report, page.render(result, real, origin, case.reference, *models))
        privacy.copy_report(result.report, result.shareable_report)
    return result
