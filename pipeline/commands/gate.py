"""`wgan gate`: judges a model or its samples outside the graph, wherever it was trained."""

import contextlib
import functools
from typing import TYPE_CHECKING

import click
from rich.console import Console

from components.ingest import index
from components.ingest.sources.find import find
from components.io import model_files, privacy, storage
from components.report import notices
from components.results import DataSummary, Judgement
from components.settings import GateSettings
from components.transform import fit
from components.transform.split import require_enough_rows
from pipeline import preflight, provenance
from pipeline.config import Config
from pipeline.frontend.arguments import WORKDIR, Images, Path, Settings, checked_arguments
from pipeline.frontend.child import Child
from pipeline.frontend.job import Job
from pipeline.frontend.session import Session, in_session_with_settings
from pipeline.frontend.verdicts import show_verdict
from pipeline.workdir.layout import Scratch, Workdir
from trainer.common import progress
from trainer.common.errors import InputError

if TYPE_CHECKING:  # these load TensorFlow
    from components.evaluator.case import Case
    from components.evaluator.reference import Reference
    from pipeline.comparison import Comparison


class GateResult(Judgement):
    """Holds the verdict of `wgan gate`, and the paths of its reports."""

    shareable_report: str  # without real images or their names

    def _rival(self) -> str:
        return "the baseline"


@click.command()
@click.argument("candidate")
@click.option("--data", required=True, help="The images that it was trained on, or a config.")
@click.option("--holdout", metavar="DATA", help="Real images that it never saw.")
@click.option("--baseline", metavar="MODEL", help="A model, or its samples, to be no worse than.")
@in_session_with_settings
def command(
    session: Session, candidate: str, data: str, holdout: str | None, baseline: str | None
) -> None:
    """Judge a SavedModel, an ONNX file or generated images, trained anywhere."""
    result = _judge(session, session.config(data), candidate, holdout, baseline)
    session.report(result, _show)


@checked_arguments
def gate(
    candidate: Images,
    data: Images,
    *,
    holdout: Images | None = None,
    baseline: Images | None = None,
    settings: Settings | None = None,
    workdir: Path = WORKDIR,
    quiet: bool = False,
) -> GateResult:
    """Judges a SavedModel, an ONNX file or generated images against the `data` that it learned.

    `holdout` is real images that it never saw, and `baseline` a model, or its samples, that it
    must be no worse than. Nothing is pushed.
    """
    with Child(workdir, quiet) as child:
        return child.call(
            _judge,
            child.config("data", data, settings),
            child.path("candidate", candidate),
            child.path("holdout", holdout),
            child.path("baseline", baseline),
        )


def _judge(
    job: Job, config: Config, candidate: str, holdout: str | None, baseline: str | None
) -> GateResult:
    candidate = _version_in(candidate)
    baseline = baseline and _version_in(baseline)
    preflight.check_candidate(candidate)
    if holdout := holdout or config.data.test_path:
        find(holdout)
    with job.scratch(config) as scratch:
        from components.evaluator.gate import judge
        from components.report import page

        case = _case(config, candidate, holdout, baseline, scratch, job.workdir)
        verdict, real = judge(case), _summary(case.reference)
        result = GateResult(
            **verdict.summary(),
            warnings=notices.sentences(real.warnings, verdict.checks, verdict.classes),
            report=job.workdir / f"reports/{job.run_id}.html",
            shareable_report=job.workdir / f"reports/{job.run_id}-shareable.html",
        )
        origin, models = (
            provenance.describe_run(config, job.run_id),
            (case.candidate, case.baseline),
        )
        storage.write(result.report, page.render(result, real, origin, case.reference, *models))
        privacy.copy_report(result.report, result.shareable_report)
    return result


def _version_in(path: str) -> str:
    if model_files.is_runnable(path) or not (model := model_files.highest_version(path)):
        return path
    progress.warn(f"{path} holds numbered versions, and the highest is used: {model}.")
    return model


def _case(
    config: Config,
    candidate: str,
    holdout: str | None,
    baseline: str | None,
    scratch: Scratch,
    workdir: Workdir,
) -> "Case":
    from components.evaluator import reference
    from components.evaluator.case import Case
    from components.evaluator.extractors import catalog
    from components.served_model.snapshot import Served
    from components.transform import seen
    from pipeline.comparison import Comparison, generators

    comparison = Comparison(config, scratch)
    if catalog.uses_extractor(config.gate):
        catalog.settle(config.gate)  # now, so that a failure costs nothing
    model = (
        comparison.local_model("candidate", candidate)
        if model_files.is_runnable(candidate)
        else None
    )
    size = (
        _candidate_size(comparison, candidate, model, config.gate)
        if config.data.size == "auto"
        else None
    )
    side = max(size) if size else config.data.working_side

    # Real images take the candidate's size but keep their colours, or grey samples would pass.
    height, width, channels = fit.choose_shape(
        comparison.decode("data", config.data.path, side), config.data
    )
    if not model:
        if config.data.size != "auto" or comparison.ground("candidate") != comparison.ground(
            "data"
        ):
            comparison.decode("candidate", candidate, side, like="data")
        comparison.warn_of_sheets("candidate", candidate, "data")
    shape = (*(size or (height, width)), channels)
    data = comparison.fit("data", shape, whole=bool(holdout))
    earlier: Served | reference.Collection | None = None
    if baseline and model_files.is_runnable(baseline):
        earlier = Served(comparison.local_model("baseline", baseline))
    elif baseline:
        try:
            comparison.decode("baseline", baseline, side, like="data")
            earlier = comparison.fit_like("baseline", data)
        except InputError:  # neither a model nor images: the baseline check blocks, and says so
            earlier = Served(baseline)
    rival = earlier.folder if isinstance(earlier, Served) else None
    source = model or comparison.fit_like("candidate", data)
    # Our own samples name their model, and are then judged on the images that it is.
    named = (
        []
        if model
        else generators(candidate, index.load(comparison.folder("candidate")), config, workdir)
    )
    own = functools.reduce(seen.Seen.after, named) if named else None
    if holdout:
        comparison.decode("holdout", holdout, side, like="data")
        real = comparison.apart(data, comparison.fit_like("holdout", data))
        recorded, other = (seen.recorded(one) if one else None for one in (model, rival))
        real = reference.without(real, own or recorded, other)
    else:
        own = own or reference.learned_by(model, data.dataset, "candidate")
        other = reference.learned_by(rival, data.dataset, "model to compare with")
        real = reference.from_split(data.dataset, own, other, not own or own.is_assumed)
    require_enough_rows(config.data, real.training.rows, real.held_out.rows)
    return Case(source, real, config.gate, comparison.workers(), earlier)


def _summary(real: "Reference") -> DataSummary:
    counts = {"train": len(real.training.rows), "held_out": len(real.held_out.rows)}
    return DataSummary(**real.training.dataset.summary() | counts | {"used": sum(counts.values())})


def _candidate_size(
    comparison: "Comparison", candidate: str, model: str | None, gate: GateSettings
) -> tuple[int, int] | None:
    from components.evaluator import foreign_models
    from components.generator import Generator, NotFinite
    from pipeline.comparison import LARGEST_SIDE, shrunk

    sizes = set()
    if model:
        with contextlib.suppress(NotFinite):  # the verdict will say so
            sizes = {Generator(model, foreign_models.stated(model, gate)).shape[:2]}
    else:
        sizes = {
            (row.height, row.width)
            for row in comparison.decode("candidate", candidate, LARGEST_SIDE)
        }
    if len(sizes) != 1:
        return None
    (size,) = sizes
    return shrunk(size, LARGEST_SIDE / max(size))


def _show(console: Console, result: GateResult) -> None:
    show_verdict(console, result)
    console.print(f"Report    {result.report}", soft_wrap=True)
    console.print(f"To share  {result.shareable_report}", soft_wrap=True)
