import numpy as np
import pytest

from components.evaluator import opinion
from components.evaluator.checks.opinion import second_opinion
from components.evaluator.evidence import Distances, Opinion, Rivalry
from components.settings import GateSettings

FIRST = Distances(20, 10, 70)


def status(own, served=None, **settings):
    rivalries = (Rivalry(20, 21, 1), Rivalry(own, served, 10)) if served else (None, None)
    found = Opinion(FIRST, rivalries[0], Distances(own, 200, 2000), rivalries[1], 500)
    return second_opinion(found, GateSettings(**settings)).status


def test_a_model_that_pleases_only_the_first_network_is_stopped():
    assert [status(own) for own in (700, 1900, np.nan)] == ["passed", "failed", "failed"]


def test_it_may_be_no_worse_than_the_served_one_by_as_many_standard_errors():
    assert [status(own, 700) for own in (724, 726)] == ["passed", "failed"]
    assert status(726, 700, tolerance=3) == "passed"


def test_the_figures_are_those_of_the_closed_form():
    real = np.random.default_rng(0).normal(size=(200, 3))
    shifts = {"real": 0, "floor": 1, "gaussian": 4, "candidate": 2, "baseline": 3}
    distances, rivalry = opinion._figures({name: real + shift for name, shift in shifts.items()})
    assert (*distances, rivalry.baseline) == pytest.approx((12, 3, 48, 27))
