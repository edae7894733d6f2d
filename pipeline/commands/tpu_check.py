"""`wgan tpu-check`."""

from typing import Any

from pipeline import preflight
from pipeline.commands.job import Job
from pipeline.config import Config
from trainer.tpu_check.topology import Topology


def tpu_check(job: Job, config: Config, topology: str) -> dict[str, Any]:
    target = Topology.parse(topology)
    target.require_even_split(config.train.batch_size)
    with job.scratch(config) as scratch:
        from components.training.run import training_data
        from components.transform.transform import prepare
        from trainer.tpu_check.check import check

        preflight.require_networks(config.train)
        dataset = prepare(config.data, config.beam, scratch.folder)
        return check(training_data(dataset), config.train, target)
