"""What a classifier of real images makes of the samples, with as much of a rare class as of any.

The classifier is linear, on DINOv2's features. Three checks and the grade read it.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from components.evaluator import image_sets
from components.evaluator.case import Case, NotRun
from components.evaluator.image_sets import Block
from components.evaluator.metrics import recognition
from components.evaluator.metrics.recognition import Labelled
from components.evaluator.reference import Collection, Source
from components.evaluator.significance import Test
from components.io.arrays import Described
from components.transform import split
from components.verdict import Check, nearest_its_limit

FEWEST = 8  # groups of real images, for a class to be judged on its own
_IMAGES = 1_000  # of each set in the first round, shared among the classes
_LEAST, _MOST = 20, 150  # of one class in that round
_SHOWN = 2  # standard errors
_ROUNDS = (1, 3, 9)  # times as many, of each class that is still in doubt
_MOST_OF_A_CLASS, _MOST_UNLABELLED, _MOST_CLASSES = 600, 4_000, 2_000
Times = Mapping[str, int]  # by class
ClassTests = list[tuple[tuple[str, ...], Test]]  # each with the classes that it is about


class Scored(NamedTuple):
    """Images' features, labels and groups, with the classifier's score for each class."""

    features: np.ndarray
    labels: np.ndarray  # places among the classes; −1 for a sample that has none of them
    groups: np.ndarray
    scores: np.ndarray  # [n, classes]

    def separation(self, number: int, rival: int | None = None) -> tuple[float, float]:
        """Returns how well a class is told from all others or from `rival`, with its error.

        See `recognition.separation`.
        """
        if rival is None:
            among, scores = self.labels >= 0, self.scores[:, number]
        else:
            among = np.isin(self.labels, (number, rival))
            scores = self.scores[:, number] - self.scores[:, rival]
        is_own = self.labels[among] == number
        return recognition.separation(is_own, scores[among], self.groups[among])

    def count_groups(self, number: int) -> int:
        return len(np.unique(self.groups[self.labels == number]))


class Evidence(NamedTuple):
    """The classifier's scores for real images and for samples."""

    names: list[str]
    real: Scored  # cross-validated
    is_held_out: np.ndarray  # of the real images
    samples: Scored


def real_images(case: Case) -> dict[str, int]:
    """Returns the number of real images, training and held-out, in each training class."""
    sets = case.real.training.by_class, case.real.held_out.by_class
    return {name: sum(len(one.get(name, ())) for one in sets) for name in sorted(sets[0]) if name}


def names(case: Case) -> list[str]:
    """Returns the classes that a classifier can be fitted and tested on, or raises NotRun."""
    sets = case.real.training.by_class, case.real.held_out.by_class
    every = {name: [r for one in sets for r in one.get(name, ())] for name in real_images(case)}
    found = [name for name, rows in every.items() if split.count_groups(rows) > 1]
    if len(every) < 2:
        raise NotRun("The data has no classes.")
    if not 2 <= len(found) <= _MOST_CLASSES:
        raise NotRun(f"It takes from 2 to {_MOST_CLASSES:,} classes of several groups each.")
    return found


def has_labels(case: Case, source: Source) -> bool:
    """Returns whether the source's samples come with class labels."""
    if isinstance(source, Collection):
        return any(row.label for row in source.rows)
    return bool(case.reference.generator(source).classes.offered)


def _counts(case: Case, times: Times) -> dict[str, int]:
    known = case.once("class names", lambda: names(case))
    images = min(case.settings.fixed_samples or _IMAGES, _IMAGES)
    each = min(max(images // len(known), _LEAST), _MOST)
    return {name: min(each * times.get(name, 1), _MOST_OF_A_CLASS) for name in known}


def sample_blocks(case: Case, source: Source, times: Times) -> list[Block]:
    """Returns blocks of samples to classify: a quota for each class, or a total if unlabelled."""
    counts = _counts(case, times)
    if not has_labels(case, source):
        total = sum(_counts(case, {}).values())
        count = min(total * max(times.values(), default=1), max(total, _MOST_UNLABELLED))
        return case.reference.samples(source, count, case.real.training)
    if isinstance(source, Collection):
        own = source.by_class
        return source.blocks_of([r for name, n in counts.items() for r in own.get(name, [])[:n]])
    # Each class keeps its seeds from round to round. One that the model lacks is not drawn.
    classes = case.reference.generator(source).classes
    turns = sorted(
        (place + turn * len(counts), name)
        for place, (name, count) in enumerate(counts.items())
        if classes.find(name) in classes.offered
        for turn in range(count)
    )
    return case.reference.drawn(source, [name for _, name in turns], [seed for seed, _ in turns])


def evidence(case: Case, times: Times | None = None, source: Source | None = None) -> Evidence:
    """Returns the classifier's scores for real images and for the candidate's samples.

    `source` takes the candidate's place, and `times` asks for more images of some classes.
    """
    more, source = times or {}, source or case.candidate
    counts = _counts(case, more)
    key = "classes", tuple(counts.values()), max(more.values(), default=1), source
    return case.once(key, functools.partial(_evidence, case, counts, more, source, key))


def _evidence(case: Case, counts: Times, times: Times, source: Source, key: tuple) -> Evidence:
    known = list(counts)
    real, is_held_out = case.once(key[:2], lambda: _real(case, counts))
    if not (blocks := sample_blocks(case, source, times)):
        raise NotRun("The samples are of none of the classes that can be judged.")
    features, labels, groups = _read(
        case.describe_samples(source, key, case.dinov2, lambda: blocks), known
    )
    # A generator's texture moves all its samples, whatever their class.
    fitted = Labelled(real.features, real.labels)
    if (labels < 0).all():
        sizes = np.array([len(case.real.training.by_class[name]) for name in known])
        like, own, theirs = fitted, None, recognition.weights(real.labels, sizes / sizes.sum())
    else:
        like = fitted.some(np.isin(real.labels, labels))
        own, theirs = recognition.weights(labels), recognition.weights(like.labels)
    aligned = recognition.aligned(features, own, like.features, theirs)
    scores = recognition.scores(fitted, aligned, len(known))
    return Evidence(known, real, is_held_out, Scored(features, labels, groups, scores))


def _real(case: Case, counts: Times) -> tuple[Scored, np.ndarray]:
    """Held-out images come first, but one of each group before a second of any."""
    held_out, training = case.real.held_out, case.real.training
    pictures = case.once("distinct", lambda: set(split.distinct(training.rows)))
    chosen = set()
    for name, count in counts.items():
        rows = held_out.by_class.get(name, []) + [
            r for r in training.by_class[name] if r in pictures
        ]
        chosen.update(image_sets.in_turns(rows, split.group)[:count])
    unseen, known = (
        one.blocks_of(list(chosen.intersection(one.rows))) for one in (held_out, training)
    )
    found = case.describe(("real", tuple(counts.values())), case.dinov2, lambda: unseen + known)
    features, labels, groups = _read(found, list(counts))
    scores = recognition.cross_validated(Labelled(features, labels), len(counts), groups)
    is_held_out = np.arange(len(labels)) < sum(block.count for block in unseen)
    return Scored(features, labels, groups, scores), is_held_out


def _read(images: Described, known: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    numbers = {name: number for number, name in enumerate(known)}
    labels = np.array([numbers.get(label, -1) for label in images.read("labels")])
    return images.read("features"), labels, images.read("groups")


def least_share(least: float, error: float) -> float:
    """Returns the share of real images' figure that samples must keep.

    It is `least`, or up to a half where the error is too large to show that `least` is above zero.
    """
    return max(least, min(_SHOWN * error, 0.5))


def can_fail(test: Test) -> bool:
    """Returns whether the test has enough evidence to notice that a class is wholly lost."""
    return test.noise < abs(test.expected) if test.at_least else True


def in_rounds(measure: Callable[[Times], ClassTests]) -> ClassTests:
    """Returns the class tests, after adding images of the classes in doubt until they settle.

    It stops early if a class has clearly failed, and after three rounds in any case.
    """
    times: dict[str, int] = {}
    for now, then in zip(_ROUNDS, (*_ROUNDS[1:], 0), strict=True):
        tests, share = measure(times), now / _ROUNDS[-1]
        is_lost = any(test.fails and test.is_settled(share) for _, test in tests)
        doubted = {
            name
            for about, test in tests
            if not (test.is_settled(share) and can_fail(test))
            for name in about
        }
        if is_lost or not (doubted and then):
            break
        times = times | dict.fromkeys(doubted, then)
    return tests


def word_on_each(tests: ClassTests) -> dict[str, Check]:
    """Returns the gravest result for each class that some test could judge."""
    found: dict[str, list[Check]] = {}
    for about, test in tests:
        for name in about if test.fails or can_fail(test) else ():
            found.setdefault(name, []).append(replace(test, fix="").check())
    return {name: nearest_its_limit(parts) for name, parts in found.items()}


def why_not_judged(case: Case, found: Evidence, name: str) -> str:
    """Returns a message that says why the class could not be judged."""
    number = found.names.index(name) if name in found.names else None
    if (groups := 1 if number is None else found.real.count_groups(number)) < FEWEST:
        images = real_images(case)[name]
        what = f"{images:,} real images" + f", in {groups} groups" * (groups < images)
        return f"It has {what}, and needs {FEWEST}."
    is_a_set = isinstance(case.candidate, Collection) and has_labels(case, case.candidate)
    if is_a_set and (count := np.sum(found.samples.labels == number)) < _LEAST:
        return f"It has {count} samples. Give the gate at least {_LEAST}."
    is_few = isinstance(case.candidate, Collection) and len(case.candidate.rows) < _MOST_UNLABELLED
    if is_few and not is_a_set:
        return (
            "It is too like other classes to count among so few samples. Give the gate labelled "
            f"samples, or {_MOST_UNLABELLED:,} without labels."
        )
    return "Its real images are too few, or too like the others, to tell samples of it by."
