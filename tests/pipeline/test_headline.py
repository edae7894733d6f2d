"""The one sentence that a person reads says all that weakens a blessing."""

import pytest

from components.evaluator.checks import distance, samples
from components.evaluator.evidence import BaselineComparison, Distances, Pixels, Share
from components.settings import GateSettings
from pipeline import webhook
from tests.support import run_record

pytestmark = pytest.mark.fast


@pytest.mark.parametrize(
    ("settings", "loosened"),
    [
        ({}, []),
        ({"max_fid": 32, "tolerance": 2, "max_junk": 0.04, "max_copies": 0.04}, []),
        ({"max_fid": 34}, ["quality"]),
        ({"tolerance": 3}, ["baseline"]),
        ({"max_blurred": 0.9}, ["realism"]),  # though another of its parts is nearer its limit
        ({"max_copies": 0.06}, ["memorization"]),
    ],
)
def test_a_limit_is_loosened_only_if_it_is_looser_than_the_automatic_one(settings, loosened):
    gate, pixels = GateSettings(**settings), Pixels(*[Share(0.01, 0.01)] * 6)
    checks = [
        distance.quality(Distances(10, 3, 93), gate),
        distance.baseline(BaselineComparison(10, 11, error=1), gate),
        samples.realism(pixels, gate),
        samples.memorization(pixels, gate),
    ]
    record = run_record(checks=checks)
    assert record.loosened == loosened
    assert ("Loosened" in webhook.verdict(record)["text"]) == bool(loosened)


@pytest.mark.parametrize(
    ("served", "words"), [(1.5, " It is worse than the served model: 2 against 1.5."), (2.5, "")]
)
def test_a_blessed_model_that_is_worse_than_the_served_one_says_so(served, words):
    record = run_record(metrics={"frechet": 2.0, "baseline": served}, turned_off=["baseline"])
    expected = f"shoes: Blessed, and pushed as version 1.{words} Turned off: baseline."
    assert webhook.verdict(record)["text"] == expected
