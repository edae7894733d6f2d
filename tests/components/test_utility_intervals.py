import numpy as np
import pytest

from components.classifier import intervals

pytestmark = pytest.mark.fast

LABELS = np.repeat([0, 1, 2], [300, 60, 15])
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
        gain, accuracy = intervals.gain(better, plain, LABELS), intervals.accuracy(plain, LABELS)
        held.append([gain.low < 0.05 < gain.high, accuracy.low < CHANCES.mean() < accuracy.high])
    assert (np.mean(held, 0) >= 0.93).all()


def test_a_plain_gain_is_found():
    assert intervals.gain(*arms(np.random.default_rng(0), 0.3), LABELS).low > 0


def test_always_answering_the_commonest_class_scores_as_chance_does():
    assert intervals.accuracy(np.tile(LABELS == 0, (3, 1)), LABELS).value == pytest.approx(1 / 3)
