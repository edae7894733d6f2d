"""Chooses features that training did not use, for the checks that would otherwise be flattered."""

from dataclasses import replace

from components.evaluator.evidence import Absent, TrainingRecord
from components.evaluator.extractors import catalog
from components.evaluator.extractors.catalog import Choice
from components.evaluator.scoring import EvalContext, Reference
from components.settings import GateSettings


def _wants_second_opinion(settings: GateSettings, extractor: str, saw_features: bool) -> bool:
    return saw_features and extractor != "dinov2" and "second_opinion" not in settings.skip


def _judges_classes(settings: GateSettings) -> bool:
    return not {"labels", "coverage"} <= {*settings.skip}


def _suits_classes(choice: Choice, saw_features: bool | None) -> bool:
    """Else DINOv2 judges them: training never uses it, and Inception is too slow."""
    is_quick = choice.name == "resnet18" and saw_features is False
    return is_quick or bool(choice.weights and not saw_features)


def needs_dinov2(settings: GateSettings, choice: Choice, saw_features: bool, labels: bool) -> bool:
    for_classes = labels and _judges_classes(settings) and not _suits_classes(choice, saw_features)
    return for_classes or _wants_second_opinion(settings, choice.name, saw_features)


def for_second_opinion(
    record: TrainingRecord | Absent, settings: GateSettings, context: EvalContext
) -> EvalContext | Absent:
    saw_features = isinstance(record, TrainingRecord) and record.saw_features
    if _wants_second_opinion(settings, context.choice.name, saw_features):
        return replace(context, choice=catalog.second_opinion())
    if not saw_features:
        return Absent("Training is not known to have seen a pretrained network's features.")
    is_own = context.choice.name == "dinov2"
    return Absent("The gate's own extractor is DINOv2." if is_own else "Turned off by gate.skip.")


def for_classes(
    reference: Reference,
    record: TrainingRecord | Absent,
    settings: GateSettings,
    context: EvalContext,
) -> EvalContext | Absent:
    if not reference.training.dataset.labels:
        return Absent("The data has no classes.")
    if not _judges_classes(settings):
        return Absent("Turned off by gate.skip.")
    saw_features = record.saw_features if isinstance(record, TrainingRecord) else None
    if _suits_classes(context.choice, saw_features):
        return context
    return replace(context, choice=catalog.second_opinion())
