"""What a run does first, on this machine and on Kubeflow alike."""

from collections.abc import Callable

from components.registry.change import heal, require_changeable
from components.registry.folder import ServingFolder
from pipeline import preflight
from pipeline.config import Config
from pipeline.workdir import overlap
from pipeline.workdir.layout import Workdir


def start(
    config: Config,
    workdir: Workdir,
    serving: ServingFolder,
    setting: str,
    once_apart: Callable[[], None] = lambda: None,
) -> str:
    """Checks what can be checked before any work, and returns the fingerprint of the data's files.

    `setting` is what moves the work folder. `once_apart` is called as soon as the folders are known
    not to overlap the data, and so may be written to.
    """
    overlap.check(workdir, config, setting)  # before anything is written or removed
    once_apart()
    preflight.require_writable(serving.path, "serving.path" if config.serving.path else setting)
    heal(serving)  # also in a run whose data is refused
    fingerprint = preflight.check_run(config)
    require_changeable(serving)
    return fingerprint
