"""`coverage`: no part of the data, and no class, is missing from the samples."""

import contextlib
from collections.abc import Mapping

import numpy as np

from components.evaluator import classes, significance
from components.evaluator.case import LONGER, Case, Finding, NotRun
from components.evaluator.metrics import recognition
from components.evaluator.metrics.coverage import Regions, mapped
from components.evaluator.reference import Collection
from components.evaluator.significance import RATE, Test
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit

_LEAST_SHARE = 0.3  # of its due
_OF_REAL = 0.5  # of what held-out images score, if that is less
_AGAINST_GAPS = "Raise train.batch_size."
_CONDITIONAL = "With train.conditional, a model is asked for each class."


def judge(case: Case) -> Finding:
    region = _thinnest_region(case)
    parts, words = [region.check()], {}
    figures = {"thinnest_region": region.value, "real_thinnest_region": region.expected}
    if len(classes.real_images(case)) < 2:
        return Finding(parts[0], figures)
    if classes.has_labels(case, case.candidate):  # `labels` judges the samples that there are
        words = _without_samples(case)
        return Finding(nearest_its_limit([*parts, *words.values()]), figures, words)
    with contextlib.suppress(NotRun):  # pixels cannot tell that one of two look-alikes is missing
        sizes = {name: len(rows) for name, rows in case.real.training.by_class.items()}
        tests = classes.in_rounds(
            lambda times: class_shares(classes.evidence(case, times), sizes, case.settings)
        )
        parts += [test.check() for _, test in tests if test.fails or classes.can_fail(test)]
        words = classes.word_on_each(tests)
        for name in classes.real_images(case).keys() - words.keys():
            why = classes.why_not_judged(case, classes.evidence(case), name)
            words[name] = Check.not_run("coverage", why)
    return Finding(nearest_its_limit(parts), figures, words)


def _thinnest_region(case: Case) -> Test:
    training, samples = case.images(case.real.training, "pixels"), case.pixel_samples
    held_out = case.images(case.real.held_out, "pixels", len(samples))
    regions = Regions(training.pick("thumbnails", mapped(len(training))))
    own, real = (regions.thinnest(one.read("thumbnails")) for one in (samples, held_out))
    saw = (
        f"The least visited part of the data gets {own:.0%} of its share of samples, against "
        f"{real:.0%} for held-out images."
    )
    least = min(_OF_REAL * real, _LEAST_SHARE)
    # Each figure holds one error already, so this is what a count at the limit varies by.
    error = np.sqrt(
        least / regions.due(len(samples)) * len(samples) / len(set(samples.read("groups")))
    )
    fix, stated = f"{_AGAINST_GAPS} {LONGER}", case.settings.min_coverage
    return Test(
        "coverage", own, real, real - least, error, RATE / 2, saw, fix, stated=stated, at_least=True
    )


def _without_samples(case: Case) -> dict[str, Check]:
    """The classes that a model does not offer, or that a set lacks though it should not."""
    training, source = case.real.training, case.candidate
    names = [name for name in training.by_class if name]
    if isinstance(source, Collection):
        shares = {name: len(training.by_class[name]) / len(training.rows) for name in names}
        rate, count = RATE / 2 / len(names), len(source.rows)
        lacking = [n for n in names if n not in source.by_class and (1 - shares[n]) ** count < rate]
    else:
        own = case.reference.generator(source).classes
        lacking = [name for name in names if own.find(name) not in own.offered]
    stated = case.settings.min_coverage
    least, fix = (
        _LEAST_SHARE if stated == "auto" else stated,
        "Give the gate samples of every class.",
    )
    return {
        name: Check.at_least("coverage", 0, least, f"There are no samples of {name}.", fix)
        for name in lacking
    }


def class_shares(
    found: classes.Evidence, sizes: Mapping[str, int], settings: GateSettings
) -> classes.ClassTests:
    """Tests that each class gets its due share of samples that have no labels.

    `sizes` are the classes' numbers of training images.
    """
    real, samples, count = found.real, found.samples, len(found.names)
    shares = np.array([sizes[name] for name in found.names], float)
    weights = recognition.weights(real.labels, shares / shares.sum())
    # A classifier takes some images for a class even when the set lacks it.
    absent = recognition.mistaken_for(real.scores, real.labels, weights)
    real_guesses, guesses = real.scores.argmax(1), samples.scores.argmax(1)
    tests: classes.ClassTests = []
    for number, name in enumerate(found.names):
        due, got = np.average(real_guesses == number, weights=weights), np.mean(guesses == number)
        if real.count_groups(number) < classes.FEWEST or due <= absent[number]:
            continue
        hits = (real_guesses == number).astype(float)
        rates = np.bincount(real.labels, hits) / np.bincount(real.labels)
        pulls = (hits - rates[real.labels]) * weights / weights.mean()
        variance = significance.variance(pulls, real.groups)
        variance += due * (1 - due) / len(set(samples.groups))
        share = max((got - absent[number]) / (due - absent[number]), 0.0)
        error = np.sqrt(variance) / (due - absent[number])
        saw = (
            f"The samples have about {share:.0%} of their due share of {name}: a classifier takes "
            f"{got:.1%} of them for it, against {due:.1%} of real images."
        )
        margin = 1 - classes.least_share(_LEAST_SHARE, error)
        fix, rate, groups = f"{LONGER} {_CONDITIONAL}", RATE / 2 / count, len(set(real.groups))
        test = Test(
            "coverage", share, 1, margin, error, rate, saw, fix, groups, settings.min_coverage, True
        )
        tests.append(((name,), test))
    return tests
