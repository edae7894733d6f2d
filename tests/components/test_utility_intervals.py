import numpy as np
import pytest

from components.classifier import intervals

pytestmark = pytest.mark.fast

LABELS = np.repeat([0, 1, 2], [300, 60, 15])
TESTS = intervals.Tests(LABELS, np.arange(len(LABELS)))
CHANCES = np.array([0.9, 0.6, 0.4])


def arms(random, gain):
    """Three seeds of two arms, whose mistakes are partly the images' and partly the seeds'."""
    hardness = random.random(len(LABELS))

    def hits(lead):
        luck = np.where(
            random.random((3, len(LABELS))) < 0.7, hardness, random.random((3, len(LABELS)))
        )
        return luck < CHANCES[LABELS] + lead + random.normal(0, 0.015, (3, 1))

    return hits(gain), hits(0)


def test_the_intervals_hold_the_truth_as_often_as_they_say():
    random, held = np.random.default_rng(0), []
    for _ in range(400):
        better, plain = arms(random, 0.05)
        gain, accuracy = intervals.gain(better, plain, TESTS), intervals.accuracy(plain, TESTS)
        held.append([gain.low < 0.05 < gain.high, accuracy.low < CHANCES.mean() < accuracy.high])
    assert (np.mean(held, 0) >= 0.93).all()


def test_a_plain_gain_is_found():
    assert intervals.gain(*arms(np.random.default_rng(0), 0.3), TESTS).low > 0


def test_always_answering_the_commonest_class_scores_as_chance_does():
    assert intervals.accuracy(np.tile(LABELS == 0, (3, 1)), TESTS).value == pytest.approx(1 / 3)


@pytest.mark.parametrize(("groups", "size"), [(6, 40), (30, 16)])
@pytest.mark.parametrize("spans_classes", [False, True])
def test_they_hold_it_too_where_a_groups_images_are_right_together(groups, size, spans_classes):
    random, members = np.random.default_rng(0), np.repeat(np.arange(groups), size)
    labels = (np.arange(len(members)) if spans_classes else members) % 2
    held = []
    for _ in range(300):
        hits = random.random((3, len(members))) < random.beta(1.4, 0.6, groups)[members]
        each = (members, np.arange(len(members)))
        found = (intervals.accuracy(hits, intervals.Tests(labels, one)) for one in each)
        held.append([one.low < 0.7 < one.high for one in found])
    by_group, by_image = np.mean(held, 0)
    assert by_group >= 0.92 and by_image < 0.8
