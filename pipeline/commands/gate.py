"""`wgan score` and `wgan gate`."""

from typing import Any

from components.ingest.sources.find import find
from components.io import storage
from components.report import notices
from pipeline import preflight, provenance
from pipeline.commands.job import Job
from pipeline.config import Config
from pipeline.results import GateResult, Score


def score(job: Job, config: Config, fake: str) -> Score:
    find(fake)
    with job.scratch(config) as scratch:
        from pipeline.commands import standalone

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
        from pipeline.commands import standalone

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
