import numpy as np
import pytest

from components.evaluator import opinion
from components.evaluator.checks.distance import second_opinion
from components.evaluator.evidence import BaselineComparison, Distances, Opinion
from components.settings import GateSettings


def status(own, served=None, **settings):
    found = Opinion(Distances(own, 200, 2000), served and BaselineComparison(own, served, 10), 500)
    return second_opinion(found, GateSettings(**settings)).status


def test_a_model_that_pleases_only_the_first_network_is_stopped():
    assert [status(own) for own in (700, 1900, np.nan)] == ["passed", "failed", "failed"]


def test_it_may_be_no_worse_than_the_served_one_by_as_many_standard_errors():
    assert [status(own, 700) for own in (724, 726)] == ["passed", "failed"]


@pytest.mark.parametrize(
    "other", [{"max_fid": 1e6}, {"tolerance": 1e6}, {"skip": "quality,baseline"}]
)
def test_only_its_own_settings_move_it(other):
    assert (status(1900, **other), status(726, 700, **other)) == ("failed", "failed")
    assert status(1900, second_max_fid=1901) == status(726, 700, second_tolerance=27) == "passed"


def test_the_figures_are_those_of_the_closed_form():
    real = np.random.default_rng(0).normal(size=(200, 3))
    shifts = {"real": 0, "floor": 1, "gaussian": 4, "candidate": 2, "baseline": 3}
    distances, comparison = opinion._figures({name: real + shift for name, shift in shifts.items()})
    assert (*distances, comparison.baseline) == pytest.approx((12, 3, 48, 27))
