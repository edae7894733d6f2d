"""Turns scores and the training record into a verdict. Whatever cannot be judged blocks."""

from collections.abc import Callable
from dataclasses import dataclass

from components import model_folder, storage
from components.evaluator import image_sets, scoring
from components.evaluator.checks import distance, samples, training
from components.evaluator.comparison import BASELINE, CANDIDATE, FLOOR, GAUSSIAN
from components.evaluator.scoring import Collection, Reference, Scores, Workbench
from components.served_model.snapshot import Served
from components.settings import CHECK_NAMES, CheckName, GateSettings
from components.verdict import Check, Verdict
from trainer.record import Record

_SAMPLE_CHECKS: tuple[CheckName, ...] = (
    "quality",
    "baseline",
    "realism",
    "coverage",
    "memorization",
)
_RECORD_CHECKS: tuple[CheckName, ...] = ("finite", "lipschitz", "convergence", "replicas")
_NO_BASELINE = Check.not_run("baseline", "There is no served model to compare with yet.")


@dataclass(frozen=True)
class Case:
    candidate: str | Collection  # a SavedModel's folder, or generated images
    reference: Reference
    baseline: Served | Collection | None = None
    data_check: Check | None = None  # in a pipeline run, where a training record is required too


def judge(case: Case, settings: GateSettings, bench: Workbench) -> Verdict:
    image_sets.open_generator.cache_clear()  # a path may hold another model by now
    models = {CANDIDATE: case.candidate}
    if case.baseline and "baseline" not in settings.skip:
        models[BASELINE] = (
            case.baseline.folder if isinstance(case.baseline, Served) else case.baseline
        )
    scores = scoring.score_candidate(case.reference, models, settings, bench)
    metrics = scoring.metrics(scores.results, bench.choice)

    checks = _from_record(case, settings) | _from_samples(case, scores, settings)
    checks["data"] = case.data_check or Check.not_run(
        "data", "Only a pipeline run has earlier data."
    )
    checks["serving"] = Check.not_run("serving", "Only a pipeline run checks the export.")
    if fault := _not_finite(case, scores):
        checks["finite"] = fault if checks["finite"].status != "failed" else checks["finite"]
    elif (
        checks["finite"].status == "not_run" and isinstance(case.candidate, str) and scores.results
    ):
        checks["finite"] = Check.at_most("finite", 0, 0, "Its weights and outputs are finite.", "")
    if "difference_error" in metrics:
        metrics["tolerance"] = distance.tolerance(metrics["difference_error"], settings)
        loss = metrics["frechet"] - metrics[BASELINE]
        metrics["slide"] = distance.slide_after(_slide(case), loss, metrics["tolerance"])

    # Turning checks off never lets through a model that gives no images at all.
    off = [name for name in CHECK_NAMES if name in settings.skip] if scores.results else []
    return Verdict(
        [Check.turned_off(n) if n in off else checks[n] for n in CHECK_NAMES], metrics, off
    )


def _slide(case: Case) -> float:
    manifest = (
        case.baseline.facts(model_folder.MANIFEST) if isinstance(case.baseline, Served) else {}
    )
    return float(manifest.get("metrics", {}).get("slide") or 0)


def _guarded(name: CheckName, rule: Callable[[], Check]) -> Check:
    try:
        return rule()
    except (KeyError, TypeError, ValueError, IndexError) as error:
        return Check.failed(name, f"A figure that it needs is missing ({error}).")


def _from_record(case: Case, settings: GateSettings) -> dict[CheckName, Check]:
    path = (
        storage.join(case.candidate, model_folder.RECORD) if isinstance(case.candidate, str) else ""
    )
    if not storage.is_file(path):
        if case.data_check:
            return {n: Check.failed(n, "The training record is missing.") for n in _RECORD_CHECKS}
        return {n: Check.not_run(n, "There is no training record.") for n in _RECORD_CHECKS}
    try:
        record = Record.decode(storage.read(path))
    except ValueError as error:
        message = f"The training record cannot be read: {error}."
        return {name: Check.failed(name, message) for name in _RECORD_CHECKS}
    return {
        "finite": _guarded("finite", lambda: training.finite(record)),
        "lipschitz": _guarded("lipschitz", lambda: training.lipschitz(record, settings)),
        "convergence": _guarded("convergence", lambda: training.convergence(record, settings)),
        "replicas": _guarded("replicas", lambda: training.replicas(record, settings)),
    }


def _not_finite(case: Case, scores: Scores) -> Check | None:
    fix = "Train again with a lower train.learning_rate."
    if fault := scores.broken.get(CANDIDATE):
        return (
            Check.failed("finite", f"It gives NaN or infinite pixels. {fix}")
            if fault.not_finite
            else None
        )
    if (
        isinstance(case.candidate, str)
        and not image_sets.open_generator(case.candidate).weights_are_finite
    ):
        return Check.failed("finite", f"Some of its weights are NaN or infinite. {fix}")
    return None


def _from_samples(case: Case, scores: Scores, settings: GateSettings) -> dict[CheckName, Check]:
    if scores.results is None:
        unscored = {n: Check.not_run(n, "There are no samples to judge.") for n in _SAMPLE_CHECKS}
        reason = scores.broken[CANDIDATE].reason
        return unscored | {"quality": Check.failed("quality", f"It cannot be scored: {reason}")}
    figures = scores.results.overall
    own, noise = figures[CANDIDATE], figures.get(GAUSSIAN, {}).get("frechet")
    return {
        "quality": distance.quality(own["frechet"], figures[FLOOR]["frechet"], noise, settings),
        "baseline": _against_baseline(case, scores, settings),
        "realism": _guarded("realism", lambda: samples.realism(own, settings)),
        "coverage": _guarded("coverage", lambda: samples.coverage(own, settings)),
        "memorization": _guarded("memorization", lambda: samples.memorization(own, settings)),
    }


def _against_baseline(case: Case, scores: Scores, settings: GateSettings) -> Check:
    if case.baseline is None or "baseline" in settings.skip:
        return _NO_BASELINE
    if fault := scores.broken.get(BASELINE):
        return Check.failed(
            "baseline",
            f"The model to compare with is unreadable: {fault.reason} Restore it, or replace it "
            "unseen with gate.skip=baseline.",
        )
    assert scores.results
    title, aside = "the baseline", ""
    if isinstance(case.baseline, Served):
        title = case.baseline.title
        then, now = (
            image_sets.open_generator(case.baseline.folder).shape,
            case.reference.training.dataset.shape,
        )
        if then != now:
            sizes = ["×".join(map(str, shape)) for shape in (then, now)]
            aside = f"That model's {sizes[0]} images were converted to {sizes[1]} for scoring."
    own, served = scores.results.overall[CANDIDATE], scores.results.overall[BASELINE]
    tolerance = distance.tolerance(own["difference_error"], settings)
    return distance.baseline(
        own["frechet"], served["frechet"], tolerance, _slide(case), title, aside
    )
