"""`quality`, `baseline`, `second_opinion` and the grade, on features of a known distribution."""

import numpy as np
import pytest
import scipy.stats

from components.evaluator import grade, significance
from components.evaluator.case import FIRST_ROUND
from components.evaluator.checks.baseline import after_slide
from components.evaluator.gate import finding_of

NOISE = 3  # by which the stand-in for a Gaussian of pixels is shifted, in each of eight features


def drawn(seed, shift=0.0, count=1_000):
    return np.random.default_rng(seed).normal(shift, 1, (count, 8))


@pytest.fixture
def case(made_up, monkeypatch):
    def make(shift, served=None, noise=NOISE, **settings):
        far = made_up.features(drawn(4, noise))
        monkeypatch.setattr(
            "components.evaluator.image_sets.gaussian", lambda *given: far.blocks(given[-1])
        )
        sets = (made_up.features(one) for one in (drawn(2, shift), drawn(0), drawn(1)))
        served = None if served is None else made_up.features(drawn(3, served))
        return made_up.case(*sets, served, **settings)

    return make


def status(name, case):
    return finding_of(name, case).check.status


def test_the_figures_and_limits_are_those_of_the_closed_form(case):
    made = case(1, served=1.5)
    figures = finding_of("second_opinion", made).figures["second_opinion"]
    expected = {"frechet": 8, "floor": 0, "gaussian": 72, "baseline": 18, "samples": FIRST_ROUND}
    assert figures == pytest.approx(expected, rel=0.08, abs=0.4)
    assert finding_of("quality", made).check.limit == pytest.approx(72 / 3, rel=0.08)


def test_second_opinion_is_moved_by_its_own_settings_alone(case):
    others = {"max_fid": 1e6, "tolerance": 1e6, "skip": "quality,baseline"}
    assert status("second_opinion", case(2.5, **others)) == "failed"
    assert status("second_opinion", case(1.4, 1, **others)) == "failed"
    assert status("second_opinion", case(2.5, second_max_fid=60)) == "passed"
    assert status("second_opinion", case(1.4, 1, second_tolerance=20)) == "passed"


def test_a_limit_that_noise_would_meet_blocks_unless_it_was_stated(case):
    assert "not clearly worse" in finding_of("quality", case(0, noise=0)).check.message
    assert status("quality", case(0, noise=0, max_fid=5)) == "passed"


@pytest.mark.parametrize(
    ("shift", "status", "words"), [(0, "passed", ""), (2.3, "failed", "chance")]
)
def test_where_chance_would_excuse_noise_the_margin_alone_decides(
    case, monkeypatch, shift, status, words
):
    made = case(shift)
    # Chance is then 3.1 errors, which reach past the noise at 72. Two do not.
    monkeypatch.setattr("components.evaluator.case.Distance.error_against", lambda *_: 30)
    check = finding_of("quality", made).check
    assert (check.status, words in check.message) == (status, True)
    assert check.limit in (None, pytest.approx(72 / 3, rel=0.08))


def test_worse_is_said_only_beyond_the_noise(case):
    for shift, words in ((1, "within the noise"), (1.4, ": worse."), (0.6, ": better.")):
        check = finding_of("baseline", case(shift, 1)).check
        assert (words in check.message, check.status == "failed") == (True, shift > 1)


def test_more_images_are_scored_only_while_the_verdict_is_in_doubt(case):
    def count(made):
        return finding_of("baseline", made).check.message.split()[3]

    assert count(case(0.5, 1)) == count(case(2, 1)) == str(FIRST_ROUND)
    assert count(case(1.03, 1)) == "1,000"
    assert count(case(0.5, 1, samples=700)) == "700"


def test_images_of_few_subjects_do_not_pass_for_many(made_up):
    """New subjects differ from the known ones by far more than independent images would."""

    def subjects(seed):
        groups = np.arange(300) // 25
        features = drawn(seed, count=300) / 3 + drawn(seed + 10, count=12)[groups]
        return features, None, groups + 100 * seed

    def error(keep):
        sets = [made_up.features(*subjects(seed)[:keep]) for seed in range(4)]
        return finding_of("baseline", made_up.case(*sets)).figures["difference_error"]

    assert error(3) > 3 * error(2)


def test_the_variance_by_group_is_that_of_the_groups_means():
    values, groups = np.random.default_rng(0).normal(size=120), np.arange(120) // 6
    expected = scipy.stats.sem(values.reshape(20, 6).mean(1)) ** 2
    assert significance.variance(values, groups) == pytest.approx(expected)


def test_small_losses_do_not_add_up():
    def loss(value):
        return significance.Test("baseline", value, 0, 0, 0, 0.01, "", "", stated=1)

    lost = slide = 0.0
    for _ in range(30):
        check, after = after_slide(loss(0.4), slide)
        if check.status == "passed":
            lost, slide = lost + 0.4, after
    assert lost == pytest.approx(1.2)
    assert after_slide(loss(-5), slide)[1] == 0


@pytest.mark.parametrize(("shift", "name"), [(0, "convincing"), (0.45, "fair"), (1.2, "rough")])
def test_the_grade_follows_the_best_classifiers_area_and_can_be_required(case, shift, name):
    made = case(shift, min_grade="fair")
    found = grade.grade_model(made)
    assert found.auc == pytest.approx(scipy.stats.norm.cdf(2 * shift), abs=0.05)
    assert found.grade == name
    check = finding_of("quality", made).check
    assert (check.status == "failed") == ("Its grade is rough" in check.message) == (shift > 1)
