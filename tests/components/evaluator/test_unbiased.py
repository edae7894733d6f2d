from types import SimpleNamespace

import pytest

from components.evaluator import unbiased
from components.evaluator.evidence import Absent, TrainingRecord
from components.evaluator.extractors.catalog import Choice
from components.evaluator.scoring import EvalContext
from components.settings import BeamSettings, GateSettings

LABELLED = SimpleNamespace(training=SimpleNamespace(dataset=SimpleNamespace(labels={"a": 1})))


@pytest.mark.parametrize(
    ("extractor", "weights", "saw_features", "judge"),
    [
        ("resnet18", None, True, "dinov2_84"),
        ("resnet18", "own.pth", True, "dinov2_84"),
        ("resnet18", None, None, "dinov2_84"),
        ("inception", None, False, "dinov2_84"),
        ("resnet18", None, False, "resnet18"),
        ("inception", "own.pth", False, "inception"),
    ],
)
def test_classes_are_judged_by_what_training_did_not_use(extractor, weights, saw_features, judge):
    context = EvalContext(Choice(extractor, weights, "", "float32"), BeamSettings(), "", None)
    record = TrainingRecord.model_construct(saw_features=saw_features)
    record = Absent("") if saw_features is None else record
    assert unbiased.for_classes(LABELLED, record, GateSettings(), context).choice.name == judge
