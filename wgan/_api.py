"""The public functions."""

import os
from collections.abc import Mapping
from typing import Any, cast

from numpy.typing import ArrayLike

from components.registry.results import Promotion, Rejection, Rollback, Status
from components.results import RunRecord
from components.results.utility import Utility
from pipeline.commands import gate as judging
from pipeline.commands import serving as registry
from pipeline.commands.data import data as read_data
from pipeline.commands.export import command as exporting
from pipeline.commands.run import config_to_run
from pipeline.commands.run import run as run_pipeline
from pipeline.commands.sample import command as sampling
from pipeline.commands.sample.plan import Request
from pipeline.commands.utility.command import utility as try_samples
from pipeline.results import Data, Export, GateResult, Samples, Score
from trainer.common.errors import InputError as InputError
from trainer.common.errors import WganError as WganError
from wgan import _child, _inputs

Path = str | os.PathLike[str]
Settings = Mapping[str, Any]

_WORKDIR = "wgan-work"


def run(
    data: Path | ArrayLike | Settings,
    *,
    settings: Settings | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> RunRecord:
    """Trains a generator, judges it, and pushes it to the serving folder if it is blessed.

    `data` is a path to images, an array `[n, H, W, C]`, a pair `(images, labels)`, a config file,
    or a config as a dict. `settings` changes it as `--set` does: `{"train.minutes": 30}`.
    A blocked model is a result, not an error.
    """

    with _inputs.files() as files:
        config = files.config("data", data, settings, config_to_run)
        record = _child.call(
            run_pipeline, config, workdir=workdir, quiet=quiet, arrays=files.arrays
        )
    return cast(RunRecord, record)  # it is None only on the other workers of a TF_CONFIG


def data(
    data: Path | ArrayLike | Settings,
    *,
    settings: Settings | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> Data:
    """Reads the images as a run would. Its `files` has each one's label, group and side."""
    with _inputs.files() as files:
        config = files.config("data", data, settings)
        return _child.call(
            read_data, config, None, workdir=workdir, quiet=quiet, arrays=files.arrays
        )


def score(
    real: Path | ArrayLike | Settings,
    fake: Path | ArrayLike,
    *,
    settings: Settings | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> Score:
    """Measures how alike two collections of images are. Each is a path or an array."""

    with _inputs.files() as files:
        arguments = files.config("real", real, settings), files.path("fake", fake)
        return _child.call(
            judging.score, *arguments, workdir=workdir, quiet=quiet, arrays=files.arrays
        )


def gate(
    candidate: Path | ArrayLike,
    data: Path | ArrayLike | Settings,
    *,
    holdout: Path | ArrayLike | None = None,
    baseline: Path | ArrayLike | None = None,
    settings: Settings | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> GateResult:
    """Judges a SavedModel, an ONNX file or generated images against the `data` that it learned.

    `holdout` is real images that it never saw, and `baseline` a model, or its samples, that it
    must be no worse than. Nothing is pushed.
    """

    with _inputs.files() as files:
        return _child.call(
            judging.gate,
            files.config("data", data, settings),
            files.path("candidate", candidate),
            None if holdout is None else files.path("holdout", holdout),
            None if baseline is None else files.path("baseline", baseline),
            workdir=workdir,
            quiet=quiet,
            arrays=files.arrays,
        )


def sample(
    n: int | None = None,
    *,
    seed: int = 0,
    label: str | int | None = None,
    interpolate: int | None = None,
    per_class: int | Mapping[str | int, int] | None = None,
    best: float | None = None,
    out: Path | None = None,
    version: int | None = None,
    model: Path | None = None,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> Samples:
    """The served model's images for `n` seeds (64 by default), from `seed` on.

    They are the result's `pixels`, uint8 `[n, H, W, C]`, unless `out` names a folder or a .png to
    write instead. `interpolate` goes from each seed's image to the next one's in that many frames.
    `per_class` takes the place of `n`: one count for all classes, or `{label: count}`. With `best`,
    more are drawn and that share is kept. `version` or `model` replaces the served model.
    """

    request = Request(
        None if out is None else _inputs.path("out", out),
        None if n is None else _inputs.whole("n", n, 1),
        _inputs.whole("seed", seed, -(2**62), 2**62),
        _inputs.label(label),
        None if interpolate is None else _inputs.whole("interpolate", interpolate, 2, 1000),
        _inputs.per_class(per_class),
        _inputs.number("best", best),
    )
    choice = _inputs.choice(version, model, config)
    serving = _inputs.serving(workdir, config, name, choice.model)
    return _child.call(sampling.sample, serving, request, choice, workdir=workdir, quiet=quiet)


def utility(
    samples: Path | ArrayLike,
    data: Path | ArrayLike | Settings,
    *,
    holdout: Path | ArrayLike | None = None,
    settings: Settings | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> Utility:
    """Whether adding labelled `samples` to the real `data` helps a small classifier.

    Each is a path or a pair `(images, labels)`. `holdout` is real images to test it on.
    """

    with _inputs.files() as files:
        return _child.call(
            try_samples,
            files.config("data", data, settings),
            files.path("samples", samples),
            None if holdout is None else files.path("holdout", holdout),
            workdir=workdir,
            quiet=quiet,
            arrays=files.arrays,
        )


def export(
    out: Path,
    *,
    format: str | None = None,
    version: int | None = None,
    model: Path | None = None,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
    quiet: bool = False,
) -> Export:
    """Writes the served model, or `version` or `model`, as `onnx` or `tflite`, and `out`.json.

    The suffix of `out` gives the format. Nothing is written unless it draws the same images.
    """

    choice = _inputs.choice(version, model, config)
    serving = _inputs.serving(workdir, config, name, choice.model)
    arguments = serving, _inputs.path("out", out), _inputs.text("format", format), choice
    return _child.call(exporting.export, *arguments, workdir=workdir, quiet=quiet)


def status(
    *,
    runs: int = 20,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
) -> Status:
    """What is served, what is staged or kept, and the verdicts of the last `runs` runs."""

    return registry.status(_inputs.serving(workdir, config, name), _inputs.whole("runs", runs, 1))


def promote(
    run: str | None = None,
    *,
    by: str | None = None,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
) -> Promotion:
    """Serves the model that `run` staged, or the only staged one. `by` is who approves it."""

    serving = _inputs.serving(workdir, config, name)
    return registry.promote(
        serving, _inputs.text("run", run), _inputs.text("by", by), _inputs.config_source(config)
    )


def reject(
    run: str | None = None,
    *,
    reason: str | None = None,
    by: str | None = None,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
) -> Rejection:
    """Drops the model that `run` staged, or the only staged one. No run brings it back."""

    words = _inputs.text("run", run), _inputs.text("reason", reason), _inputs.text("by", by)
    return registry.reject(
        _inputs.serving(workdir, config, name), *words, _inputs.config_source(config)
    )


def rollback(
    version: int | None = None,
    *,
    config: Path | Settings | None = None,
    name: str | None = None,
    workdir: Path = _WORKDIR,
) -> Rollback:
    """Serves an earlier model again: `version`, or the one before the served one."""

    wanted = None if version is None else _inputs.whole("version", version, 1)
    return registry.rollback(
        _inputs.serving(workdir, config, name), wanted, _inputs.config_source(config)
    )
