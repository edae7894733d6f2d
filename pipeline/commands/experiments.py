"""What `wgan tune` and `wgan study` do."""

import math
import os
from collections.abc import Sequence
from typing import Any

from pipeline import preflight
from pipeline.commands.job import Job
from pipeline.config import Config
from pipeline.experiments.tune import tuned_config
from pipeline.workdir import overlap
from trainer.common.errors import InputError
from trainer.common.hashes import digest
from trainer.networks import source


def tune(
    job: Job, config: Config, out: str, minutes: float, trial_seconds: float
) -> dict[str, Any]:
    preflight.check_run(config)
    tuned_config.check_target(out)
    overlap.check_output(out, "--out", job.workdir, job.workdir.serving(config).path, [])
    if not 60 * minutes >= 2 * trial_seconds:
        raise InputError(
            "--minutes must leave time for two trials. Raise it, or lower --trial-seconds."
        )
    with job.scratch(config) as scratch, job.workdir.exclusive():
        from components.transform.transform import prepare
        from pipeline.experiments.tune import search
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
    tuned_config.check_target(out)  # again, since the search may have taken hours
    tuned_config.write(out, config, result["settings"])
    protocol = {"extractor": yardstick.choice.name, "samples": len(yardstick.scored_rows)}
    return result | protocol | {"config": out}


def study(job: Job, config: Config, parts: Sequence[str], effort: float) -> dict[str, Any]:
    if math.isnan(effort):
        raise InputError("--effort must be a number.")
    preflight.check_run(config)
    with job.scratch(config) as scratch, job.workdir.exclusive():
        from pipeline.experiments.study import conduct

        return conduct.study(config, parts, effort, scratch, job.workdir / "study")
