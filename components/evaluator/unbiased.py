"""Chooses features that training did not use, for the checks that would otherwise be flattered."""

from dataclasses import replace

from components.evaluator.evidence import Absent, TrainingRecord
from components.evaluator.extractors import catalog
from components.evaluator.scoring import EvalContext, Reference
from components.settings import GateSettings


def for_second_opinion(
    record: TrainingRecord | Absent, settings: GateSettings, context: EvalContext
) -> EvalContext | Absent:
    if not (isinstance(record, TrainingRecord) and record.saw_features):
        return Absent("Training is not known to have seen a pretrained network's features.")
    if context.choice.name == "dinov2":
        return Absent("The gate's own extractor is DINOv2.")
    if "second_opinion" in settings.skip:
        return Absent("Turned off by gate.skip.")
    return replace(context, choice=catalog.second_opinion())


def for_classes(
    reference: Reference,
    record: TrainingRecord | Absent,
    settings: GateSettings,
    context: EvalContext,
) -> EvalContext | Absent:
    """With features that training did not use. DINOv2's never are, and Inception's are too slow."""
    if not reference.training.dataset.labels:
        return Absent("The data has no classes.")
    if {"labels", "coverage"} <= {*settings.skip}:
        return Absent("Turned off by gate.skip.")
    saw_features = record.saw_features if isinstance(record, TrainingRecord) else None
    is_quick = context.choice.name == "resnet18" and saw_features is False
    is_offline = context.choice.weights and not saw_features
    return context if is_quick or is_offline else replace(context, choice=catalog.second_opinion())
