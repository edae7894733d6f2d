"""`labels`: a classifier of real images tells the samples' classes apart, as it does real ones."""

import math
from typing import Any

import numpy as np

from components.evaluator import classes
from components.evaluator.case import LONGER, Case, Finding, NotRun
from components.evaluator.metrics import recognition
from components.evaluator.significance import RATE, Test
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit

_LEAST_SHARE = 0.15  # of how well real images are told apart
_LOOK_ALIKES = 2  # of each class
_MOST_IN_MATRIX = 30  # classes
_FIX = (
    "Check that each sample has the label that it was drawn for. Add images of that class, or "
    f"join classes that look alike. {LONGER}"
)


def judge(case: Case) -> Finding:
    classes.names(case)
    if not classes.has_labels(case, case.candidate):
        raise NotRun("The samples have no labels.")
    tests = classes.in_rounds(
        lambda times: told_apart(classes.evidence(case, times), case.settings)
    )
    first, words = classes.evidence(case), classes.word_on_each(tests)
    for name in classes.real_images(case).keys() - words.keys():
        words[name] = Check.not_run("labels", classes.why_not_judged(case, first, name))
    parts = [test.check() for _, test in tests if test.fails or classes.can_fail(test)]
    if not parts:
        parts = [Check.not_run("labels", "There are too few images to tell the classes apart.")]
    figures = {"confusion": _confusion(first, words), **utility(first)}
    return Finding(nearest_its_limit(parts), figures, words)


def told_apart(found: classes.Evidence, settings: GateSettings) -> classes.ClassTests:
    """Tests that the samples' classes can be told apart, relative to real images'.

    It tests each class against the others, each against its look-alikes, and all classes on
    average.
    """
    real, samples, names = found.real, found.samples, found.names
    # Both among the classes that have samples, or they would not be told from the same others.
    real = real._replace(labels=np.where(np.isin(real.labels, samples.labels), real.labels, -1))
    subjects = [[number] for number in range(len(names))]
    if len(names) > 2:  # the pairs that are most confused, in real images or in the samples
        confusions = (
            recognition.confusion(one.labels, one.scores) for one in (found.real, samples)
        )
        pairs = [recognition.look_alikes(one, _LOOK_ALIKES) for one in confusions]
        subjects += np.unique(np.concatenate(pairs), axis=0).tolist()
    rate = RATE / (len(names) + math.comb(len(names), 2) + 1)  # any pair might have been chosen
    figures = np.array([[*real.separation(*one), *samples.separation(*one)] for one in subjects])

    def test(what: str, row: np.ndarray, groups: int) -> Test:
        theirs, their_error, own, error = row
        saw = (
            f"A classifier of real images tells {what} with an AUC of {(1 + own) / 2:.2f} in the "
            f"samples, against {(1 + theirs) / 2:.2f} in real images. Chance gives 0.5."
        )
        margin = 1 - classes.least_share(_LEAST_SHARE, error / theirs)
        error, stated = np.hypot(error, their_error) / theirs, settings.min_recognition
        return Test("labels", own / theirs, 1, margin, error, rate, saw, _FIX, groups, stated, True)

    tests: classes.ClassTests = []
    for numbers, row in zip(subjects, figures, strict=True):
        about, groups = tuple(names[n] for n in numbers), list(map(real.count_groups, numbers))
        if np.isfinite(row).all() and row[0] > 0 and min(groups) >= classes.FEWEST:
            what = " from ".join((*about, "the other classes")[:2])
            tests.append((about, test(what, row, sum(groups))))
    each = figures[: len(names)][np.isfinite(figures[: len(names)]).all(1)]
    if len(each) > 2 and each[:, 0].mean() > 0:
        means, errors = each.mean(0), np.linalg.norm(each, axis=0) / len(each)
        row = np.where([True, False, True, False], means, errors)
        tests.append(((), test("the classes apart", row, len(set(real.groups)))))
    return tests


def _confusion(found: classes.Evidence, words: dict[str, Check]) -> dict[str, Any]:
    """Shares [label, class that it is taken for]. Of many classes, the failed ones come first."""
    order = sorted(range(len(found.names)), key=lambda n: words[found.names[n]].status != "failed")
    shown = sorted(order[:_MOST_IN_MATRIX])
    matrices: dict[str, Any] = {"classes": [found.names[number] for number in shown]}
    for name, one in (("real", found.real), ("samples", found.samples)):
        counts = recognition.confusion(one.labels, one.scores)
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        matrices[name] = shares[np.ix_(shown, shown)].round(2).tolist()
    return matrices


def utility(found: classes.Evidence) -> dict[str, float]:
    """Returns the held-out accuracies of classifiers fitted on samples and on real images.

    They are balanced over the classes.
    """
    real, samples, held_out = found.real, found.samples, found.is_held_out
    if not (held_out.any() and len(np.unique(samples.labels)) > 1):
        return {}
    same = np.isin(real.labels, samples.labels)
    weights = recognition.weights(samples.labels), recognition.weights(real.labels[same])
    features = recognition.aligned(samples.features, weights[0], real.features[same], weights[1])
    fitted = recognition.Labelled(features, samples.labels)
    taught = recognition.scores(fitted, real.features[held_out], len(found.names))
    own, theirs = (
        recognition.balanced_accuracy(recognition.confusion(real.labels[held_out], scores))
        for scores in (taught, real.scores[held_out])
    )
    return {"utility": own, "real_utility": theirs, "chance_utility": 1 / len(found.names)}
