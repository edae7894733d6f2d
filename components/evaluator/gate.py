"""Gathers the evidence, and asks each rule once. Whatever cannot be judged blocks."""

import pkgutil
from dataclasses import dataclass, replace

from pydantic import ValidationError

from components.evaluator import (
    checks,
    classes,
    foreign_models,
    image_sets,
    opinion,
    scoring,
    unbiased,
)
from components.evaluator.beam import BASELINE, CANDIDATE, FLOOR, GAUSSIAN
from components.evaluator.checks import distance, labels
from components.evaluator.evidence import (
    NO_SAMPLES,
    Absent,
    BaselineComparison,
    Coverage,
    Distances,
    Evidence,
    Numbers,
    Opinion,
    Pixels,
    Recognition,
    Share,
    TrainingRecord,
)
from components.evaluator.scoring import Collection, EvalContext, Reference, Scores
from components.io import model_folder, storage
from components.rules import RULES
from components.served_model.snapshot import Served
from components.settings import GateSettings
from components.verdict import Check, Verdict
from trainer.record import Record


@dataclass(frozen=True)
class Case:
    candidate: str | Collection  # a model's path, or generated images
    reference: Reference
    baseline: Served | Collection | None = None
    data_check: Check | None = None  # in a pipeline run, where a training record is required too

    def read(self, settings: GateSettings) -> "Case":
        """With it settled how its models are called and read."""
        if self.reference.readings:
            return self
        image_sets.open_generator.cache_clear()  # a path may hold another model by now
        real, found = self.reference.training, {}
        if isinstance(self.baseline, Served):
            found[self.baseline.folder] = foreign_models.of_baseline(
                self.baseline.folder, real, settings
            )
        if isinstance(self.candidate, str):
            found[self.candidate] = foreign_models.of_candidate(self.candidate, real, settings)
        return replace(self, reference=replace(self.reference, readings=found))


def judge(case: Case, settings: GateSettings, context: EvalContext) -> Verdict:
    case = case.read(settings)
    models = {CANDIDATE: case.candidate}
    if case.baseline:  # even if `baseline` is off: second_opinion and the report compare with it
        models[BASELINE] = (
            case.baseline.folder if isinstance(case.baseline, Served) else case.baseline
        )
    record = _training(case)
    # First, since they may fail to download.
    second_context = unbiased.for_second_opinion(record, settings, context)
    class_context = unbiased.for_classes(case.reference, record, settings, context)
    scores = scoring.score_candidate(case.reference, models, settings, context)
    found = _recognition(case, models, scores, settings, class_context)
    evidence = _gather(case, scores, record, found)
    metrics = scoring.metrics(scores.results, context.choice)
    if isinstance(second := _opinion(case, models, scores, settings, second_context), Opinion):
        baseline = {"baseline": second.comparison.baseline} if second.comparison else {}
        own, floor, gaussian = second.distances
        figures = {"frechet": own, "floor": floor, "gaussian": gaussian, "samples": second.samples}
        metrics["second_opinion"] = figures | baseline
    evidence = replace(evidence, opinion=second)
    if (
        isinstance(comparison := evidence.comparison, BaselineComparison)
        and "baseline" not in settings.skip
    ):
        metrics["tolerance"] = distance.tolerance(comparison, settings)
        metrics["slide"] = distance.slide_after(comparison, settings)
    if isinstance(found, Recognition) and found.utility:
        metrics |= zip(("utility", "real_utility", "chance_utility"), found.utility, strict=True)
    if isinstance(case.candidate, str) and (ends := case.reference.readings[case.candidate].range):
        metrics["output_range"] = list(ends)
    # Turning checks off never lets through a model that gives no images at all.
    off = [name for name in RULES if name in settings.skip] if scores.results else []
    made = [Check.turned_off(n) if n in off else ask(n, evidence, settings) for n in RULES]
    title = comparison.title if isinstance(comparison, BaselineComparison) else ""
    return Verdict(made, metrics, off, classes=labels.rows(found, title, settings))


def ask(name: str, evidence: Evidence, settings: GateSettings) -> Check:
    """Catches nothing: a rule that raises is our mistake, and says nothing about the model."""
    rule = RULES[name]
    piece = getattr(evidence, rule.reads)
    if isinstance(piece, Absent):
        return piece.as_check(name)
    if rule.function is None:
        return piece
    return pkgutil.resolve_name(f"{checks.__name__}.{rule.function}")(piece, settings)


def _gather(
    case: Case, scores: Scores, record: TrainingRecord | Absent, recognition: Recognition | Absent
) -> Evidence:
    fault = scores.broken.get(CANDIDATE)
    model = case.candidate if isinstance(case.candidate, str) and not fault else None
    weights = case.reference.generator(model).weights_are_finite if model else None
    own = scores.results.overall[CANDIDATE] if scores.results else None
    return Evidence(
        data=case.data_check or Absent("Only a pipeline run has earlier data."),
        distances=_distances(scores),
        comparison=_comparison(case, scores, recognition),
        opinion=NO_SAMPLES,
        pixels=_pixels(own) if own else NO_SAMPLES,
        artifacts=scores.artifacts,
        coverage=Coverage(_pixels(own).thinnest_region, recognition) if own else NO_SAMPLES,
        recognition=recognition,
        metrics=own or NO_SAMPLES,
        training=record,
        numbers=Numbers(record, not (fault and fault.not_finite), weights),
        serving=Absent("Only a pipeline run checks the export."),
    )


def _recognition(
    case: Case,
    models: dict[str, Collection | str],
    scores: Scores,
    settings: GateSettings,
    context: EvalContext | Absent,
) -> Recognition | Absent:
    if isinstance(context, Absent):
        return context
    if scores.results is None:
        return NO_SAMPLES
    if BASELINE in scores.broken or "baseline" in settings.skip:
        models = {CANDIDATE: models[CANDIDATE]}
    return classes.ask(case.reference, models, settings.samples, context)


def _opinion(
    case: Case,
    models: dict[str, Collection | str],
    scores: Scores,
    settings: GateSettings,
    context: EvalContext | Absent,
) -> Opinion | Absent:
    if isinstance(context, Absent):
        return context
    if scores.results is None:
        return NO_SAMPLES
    if unreadable := _unreadable_baseline(case, scores, "second_opinion"):
        return unreadable
    count = scoring.sample_count(case.reference, list(models.values()), settings)
    found = opinion.ask(case.reference, models, count, context)
    if isinstance(found, Opinion) and found.comparison and isinstance(case.baseline, Served):
        return found._replace(comparison=found.comparison._replace(title=case.baseline.title))
    return found


def _training(case: Case) -> TrainingRecord | Absent:
    folder = case.candidate if isinstance(case.candidate, str) else None
    if not (folder and storage.is_file(path := storage.join(folder, model_folder.RECORD))):
        if case.data_check:
            return Absent("The training record is missing.", blocks=True)
        return Absent("There is no training record.")
    content = storage.read(path)
    try:
        return TrainingRecord.of(Record.decode(content))
    except ValidationError as error:
        name = error.errors()[0]["loc"][-1]
        return Absent(f"A figure that it needs is missing ({name!r}).", blocks=True)
    except ValueError as error:
        return Absent(f"The training record cannot be read: {error}.", blocks=True)


def _distances(scores: Scores) -> Distances | Absent:
    if scores.results is None:
        return Absent(f"It cannot be scored: {scores.broken[CANDIDATE].reason}", blocks=True)
    found = {model: figures["frechet"] for model, figures in scores.results.overall.items()}
    return Distances(found[CANDIDATE], found[FLOOR], found[GAUSSIAN])


def _pixels(figures: dict[str, float]) -> Pixels:
    def share(name: str) -> Share:
        return Share(figures[name], figures[f"real_{name}"], figures.get(f"{name}_allowance", 0))

    return Pixels(*map(share, Pixels._fields))


def _comparison(
    case: Case, scores: Scores, recognition: Recognition | Absent
) -> BaselineComparison | Absent:
    if scores.results is None:
        return NO_SAMPLES
    if case.reference.why_no_baseline:
        return Absent(case.reference.why_no_baseline, blocks=True)
    if not case.baseline:
        return Absent("There is no served model to compare with yet.")
    if unreadable := _unreadable_baseline(case, scores, "baseline"):
        return unreadable
    if why := distance.senseless(Distances(0, scores.results.overall[FLOOR]["frechet"], 0), None):
        return Absent(why, blocks=True)
    own, other = scores.results.overall[CANDIDATE], scores.results.overall[BASELINE]
    figures = own["frechet"], other["frechet"], own["difference_error"]
    if not isinstance(served := case.baseline, Served):
        return BaselineComparison(*figures, recognition=recognition)
    slide = float(served.facts(model_folder.MANIFEST).get("metrics", {}).get("slide") or 0)
    shapes = case.reference.generator(served.folder).shape, case.reference.training.dataset.shape
    then, now = ("×".join(map(str, shape)) for shape in shapes)
    aside = f"That model's {then} images were converted to {now} for scoring." * (then != now)
    return BaselineComparison(*figures, slide, served.title, aside, recognition)


def _unreadable_baseline(case: Case, scores: Scores, check: str) -> Absent | None:
    fault = scores.broken.get(BASELINE)
    if reason := fault.reason if fault else _altered(case.baseline):
        fix = f"Restore it, or replace it unseen with {check} in gate.skip."
        return Absent(f"The model to compare with is unreadable: {reason} {fix}", blocks=True)
    return None


def _altered(baseline: Served | Collection | None) -> str | None:
    """A damaged model may still load, and would then be easy to beat."""
    if not isinstance(baseline, Served):
        return None
    listed = baseline.facts(model_folder.MANIFEST).get("files", {})
    hashes = model_folder.file_hashes(baseline.folder) if listed else {}
    for name, pushed in listed.items():
        draws = name.startswith((model_folder.GRAPH, "variables/", model_folder.DESCRIPTION))
        if draws and hashes.get(name) != pushed:
            return f"{name} of {baseline.title} is not the file that was pushed."
    return None
