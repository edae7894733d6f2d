"""The grade: how well samples can be told from real images, by a network that training never uses.

A linear classifier on DINOv2's features is cross-validated by group, and its AUC gives the grade.
"""

from typing import NamedTuple

import numpy as np

from components.evaluator import classes
from components.evaluator.case import FIRST_ROUND, LONGER, Case, NotRun
from components.evaluator.metrics import recognition
from components.verdict import Check

GRADES = ("rough", "fair", "convincing")
_MOST_AUC = {"fair": 0.9, "convincing": 0.7}


class Graded(NamedTuple):
    """The AUC with which samples are told from real images, its error, and the resulting grade."""

    auc: float
    error: float

    @property
    def grade(self) -> str:
        return GRADES[sum(self.auc <= most for most in _MOST_AUC.values())]


def _scores(features: np.ndarray, is_sample: np.ndarray, groups: np.ndarray) -> np.ndarray:
    labelled = recognition.Labelled(features, is_sample.astype(int))
    return recognition.cross_validated(labelled, 2, groups)[:, 1]


def _graded(is_sample: np.ndarray, scores: np.ndarray, groups: np.ndarray) -> Graded:
    separation, error = recognition.separation(is_sample, scores, groups)
    return Graded((1 + max(separation, 0)) / 2, error / 2)


def grade_model(case: Case) -> Graded:
    """Grades the candidate by how well a classifier tells its samples from held-out images.

    Training images help to fit the classifier, as held-out ones may be few.
    """

    def measure() -> Graded:
        held_out, training = case.real.held_out, case.real.training
        real = case.images(held_out, case.dinov2, FIRST_ROUND)
        more = case.images(training, case.dinov2, FIRST_ROUND)
        samples = case.samples(case.dinov2, FIRST_ROUND, held_out)
        every, sets = (
            real + more + samples,
            np.repeat([0, 1, 2], [len(real), len(more), len(samples)]),
        )
        groups, is_sample, tested = every.read("groups"), sets == 2, sets != 1
        scores = _scores(every.read("features"), is_sample, groups)
        return _graded(is_sample[tested], scores[tested], groups[tested])

    return case.once("grade", measure)


def grade_classes(case: Case) -> dict[str, str]:
    """Returns the grade of each class that has enough images.

    A sample without a label counts for the class that it is taken for.
    """
    try:
        names, real, _, samples = classes.evidence(case)
    except NotRun:
        return {}
    own = np.where(samples.labels < 0, samples.scores.argmax(1), samples.labels)
    labels, groups = np.r_[real.labels, own], np.r_[real.groups, samples.groups]
    is_sample = np.arange(len(labels)) >= len(real.labels)
    scores = _scores(np.concatenate([real.features, samples.features]), is_sample, groups)
    return {
        name: _graded(is_sample[among], scores[among], groups[among]).grade
        for number, name in enumerate(names)
        if min(real.count_groups(number), np.sum(own == number)) >= classes.FEWEST
        if (among := labels == number).any()
    }


def at_least(case: Case, wanted: str) -> Check:
    """Returns the part of the `quality` check that enforces `gate.min_grade`."""
    found, most = grade_model(case), _MOST_AUC[wanted]
    saw = (
        f"Its grade is {found.grade}, and gate.min_grade asks for {wanted}: a classifier tells its "
        f"samples from held-out images with an AUC of {found.auc:.2f}, where chance gives 0.5."
    )
    is_near = abs(found.auc - most) < found.error
    return Check.judged("quality", found.auc, most, found.auc <= most, is_near, saw, LONGER)
