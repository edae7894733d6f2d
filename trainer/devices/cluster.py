"""This process's place among the workers that TF_CONFIG describes."""

import json
import os
from dataclasses import dataclass

from trainer.common.errors import InputError


@dataclass(frozen=True)
class Membership:
    """Says how many workers there are, and whether this process is their chief."""

    workers: int
    is_chief: bool


def membership() -> Membership:
    """Reads this process's role from TF_CONFIG. Without one, it is the only worker."""
    try:
        config = json.loads(os.environ.get("TF_CONFIG") or "{}")
        cluster = config.get("cluster", {})
        workers = len(cluster.get("chief", [])) + len(cluster.get("worker", []))
        if workers <= 1:
            return Membership(1, is_chief=True)
        task = config["task"]["type"], int(config["task"]["index"])
    except (ValueError, AttributeError, TypeError, KeyError) as error:
        raise InputError(f"TF_CONFIG must be JSON with a cluster and a task: {error!r}") from error
    return Membership(workers, is_chief=task == ("chief" if "chief" in cluster else "worker", 0))
