from dataclasses import replace

import pytest

from components.evaluator.case import LONGER
from components.report import notices
from components.verdict import Check, ClassRow
from tests.support import run_record

pytestmark = pytest.mark.fast


def run(steps, distance, **train):
    return run_record(
        checks=[Check.at_most("quality", distance, 10, "It is far.", LONGER)],
        training={"steps": steps, "resumed_from_step": 0, "interventions": []},
        config={"train": {"steps": steps, **train}},
    )


@pytest.mark.parametrize(
    ("earlier", "says_longer"),
    [
        (run(1000, 20), False),
        (run(1000, 5), False),
        (run(1000, 30), True),
        (run(2900, 20), True),
        (run(1000, 20, width=4), True),
    ],
)
def test_more_time_is_advised_unless_a_shorter_run_did_as_well(earlier, says_longer):
    warnings = notices.on_longer_training(run(3000, 20), [earlier])
    assert ["1,000 steps did no worse" in one for one in warnings] == [True] * (not says_longer)


def test_a_value_never_reads_as_the_limit_that_it_misses():
    check = Check.at_least("coverage", 0.29996, 0.3, "", "")
    assert check.figures == ("0.29996", "0.3")
    assert replace(check, value=0.2).figures == ("0.2", "0.3")
    assert replace(check, value=1234.2, limit=1234.1).figures == ("1,234.2", "1,234.1")
    assert Check.not_run("data", "").figures == ("–", "–")


def test_a_class_that_was_not_judged_is_in_the_headline_and_the_warnings():
    rows = [ClassRow("ok", "passed", 900, ""), ClassRow("cracked", "not_judged", 6, "It has 6.")]
    assert run_record(classes=rows).headline.endswith("Classes not judged: cracked.")
    assert "cracked was not judged" in notices.sentences(classes=rows)[0]
