"""The training loop. The gate imports its rules, so TensorFlow loads only with `train`."""

from typing import TYPE_CHECKING, Any

from trainer import set_environment

if TYPE_CHECKING:
    from trainer.loop.run import Result, TrainingFailed, train

__all__ = ["Result", "TrainingFailed", "train"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    set_environment()  # which `import wgan` undoes
    from trainer.loop import run

    return getattr(run, name)
