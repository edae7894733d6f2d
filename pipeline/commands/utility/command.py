"""`wgan utility`."""

from components.ingest.sources.find import find
from components.io import storage
from components.report import notices
from components.results.utility import Utility
from pipeline.commands.job import Job
from pipeline.config import Config, reading


def utility(job: Job, config: Config, samples: str, holdout: str | None) -> Utility:
    find(samples)
    if holdout:
        data = config.data.model_copy(update={"holdout": reading.anchored(holdout)})
        config = config.model_copy(update={"data": data})
    with job.scratch(config) as scratch:
        from components.classifier.utility import measure
        from components.report import utility as page
        from pipeline.commands.utility import sets

        found = sets.read(config, samples, scratch, job.workdir)
        result = Utility(
            **measure(*found),
            warnings=notices.sentences(),
            report=job.workdir / f"reports/{job.run_id}.html",
        )
        storage.write(result.report, page.render(result, found.real, found.samples))
    return result
