"""The one sentence that a person reads says all that weakens a blessing."""

import pytest

from components.evaluator import significance
from components.verdict import nearest_its_limit
from pipeline import webhook
from tests.support import run_record

pytestmark = pytest.mark.fast


@pytest.mark.parametrize(
    ("margin", "error", "stated", "loosened"),
    [
        (30, 1, "auto", []),
        (30, 1, 32, []),
        (30, 1, 34, ["quality"]),
        (0, 1, 6, []),
        (0, 1, 7, ["quality"]),
    ],
)
def test_a_limit_is_loosened_only_if_it_is_looser_than_the_automatic_one(
    margin, error, stated, loosened
):
    own = significance.Test("quality", 4, 3, margin, error, 0.001, "", "", stated=stated)
    nearer = significance.Test("quality", 9, 0, 10, 0, 0.001, "", "")  # the part that is shown
    record = run_record(checks=[nearest_its_limit([own.check(), nearer.check()])])
    assert record.loosened == loosened
    assert ("Loosened" in webhook.verdict(record)["text"]) == bool(loosened)


@pytest.mark.parametrize(
    ("loss", "words"), [(2.5, " It is worse than the served model, by 2.5."), (0.07, ""), (-3, "")]
)
def test_a_blessed_model_is_called_worse_only_beyond_the_noise(loss, words):
    metrics = {"frechet": 9.0, "difference": loss, "difference_error": 1.1, "grade_auc": 0.99}
    record = run_record(metrics=metrics, grade="rough")
    expected = f"shoes: Blessed, and pushed as version 1. Grade: rough.{words}"
    assert webhook.verdict(record)["text"] == expected
