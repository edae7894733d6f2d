"""The checks on what a classifier of real images takes the samples for, class by class."""

from collections.abc import Iterator

import numpy as np

from components.evaluator.checks.advice import CONDITIONAL, LONGER
from components.evaluator.evidence import Absent, Recognition
from components.evaluator.metrics.recognition import balanced_accuracy
from components.settings import GateSettings
from components.verdict import Check, ClassRow, nearest_its_limit

_FEWEST = 8  # images of a class, on each side, for it to be judged on its own
_CLEAR, _SHOWN = 3, 2.5  # standard errors
_LEAST_LEAD = 0.15  # of real images'
_LEAST_SHARE = 0.3  # of its due, that a class must get
_FIX = (
    "Check that each sample has the label that it was drawn for. Add images of that class, or "
    f"join classes that look alike. {LONGER}"
)

Parts = dict[str, Check]  # by class


def _rates(hits: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """With their variances, which are never zero."""
    likely = (hits + 1) / (counts + 2)
    return hits / np.maximum(counts, 1), likely * (1 - likely) / (counts + 1)


def _own_and_others(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each class: how often its own images, and the others', are taken for it; the error."""
    hits, counts = confusion.diagonal(), confusion.sum(1)
    own, own_variance = _rates(hits, counts)
    others, others_variance = _rates(confusion.sum(0) - hits, counts.sum() - counts)
    return own, others, np.sqrt(own_variance + others_variance)


def _told_apart(real: np.ndarray) -> np.ndarray:
    own, others, error = _own_and_others(real)
    return (real.sum(1) >= _FEWEST) & (own - others > _CLEAR * error)


def _kept(saw: str, lead: float, error: float, real_lead: float, settings: GateSettings) -> Check:
    """The samples' lead over chance, as a share of real images', with the benefit of the doubt."""
    kept = (lead + error) / real_lead
    saw += f" With {error:.0%} added for sampling noise, that is {kept:.0%} of their lead."
    least = _LEAST_LEAD if settings.min_recognition == "auto" else settings.min_recognition
    return Check.at_least("labels", kept, least, saw, _FIX).loosened_if(least < _LEAST_LEAD)


def _overall(real: np.ndarray, samples: np.ndarray, settings: GateSettings) -> list[Check]:
    def right_and_chance(confusion: np.ndarray) -> tuple[float, float, float]:
        counts = confusion.sum(1)
        present = counts > 0
        variances = _rates(confusion.diagonal(), counts)[1][present]
        taken_for = (confusion[present] / counts[present, None]).mean(0)
        error = np.sqrt(variances.sum()) / present.sum()
        return balanced_accuracy(confusion), float(taken_for[present].mean()), float(error)

    (own, chance, error), (right, real_chance, real_error) = map(right_and_chance, (samples, real))
    if right - real_chance < _CLEAR * real_error or np.count_nonzero(samples.sum(1)) < 2:
        return []
    saw = (
        f"A classifier of real images has a balanced accuracy of {own:.0%} on the samples, where "
        f"chance gives {chance:.0%} ({right:.0%} and {real_chance:.0%} on real images)."
    )
    return [_kept(saw, own - chance, error, right - real_chance, settings)]


def _recognised(found: Recognition, settings: GateSettings) -> Parts:
    if (samples := found.samples) is None:
        return {}
    own, others, errors = _own_and_others(samples)
    real_own, real_others, _ = _own_and_others(found.real)
    counts, parts = samples.sum(1), {}
    rates, variances = _rates(samples, counts[:, None])
    for number in np.flatnonzero(_told_apart(found.real) & (counts >= _FEWEST)):
        name = found.classes[number]
        saw = f"A classifier of real images takes {own[number]:.0%} of the samples of {name} for it"
        # Among classes that look alike, a swap leaves some lead, but gives the other more.
        leads = rates[:, number] - own[number]
        doubts = _CLEAR * np.sqrt(variances[:, number] + variances[number, number])
        rival = np.argmax((leads - doubts) * (counts >= _FEWEST))
        if leads[rival] > doubts[rival] and counts[rival] >= _FEWEST:
            saw += f", but {rates[rival, number]:.0%} of those of {found.classes[rival]}."
            parts[name] = Check.at_most("labels", leads[rival], doubts[rival], saw, _FIX)
            continue
        saw += (
            f", and {others[number]:.0%} of the other samples ({real_own[number]:.0%} and "
            f"{real_others[number]:.0%} for real images)."
        )
        lead, real_lead = own[number] - others[number], real_own[number] - real_others[number]
        parts[name] = _kept(saw, lead, errors[number], real_lead, settings)
    for name, check in _merged(found, settings).items():
        if check.status == "failed" and (name not in parts or parts[name].status == "passed"):
            parts[name] = check
    return parts


def _merged(found: Recognition, settings: GateSettings) -> Parts:
    """The classes whose samples are not shown to differ from a look-alike's, as real images do.

    A class that is drawn as its look-alike still leads over all the others taken together.
    """
    if (samples := found.samples) is None:
        return {}
    kept = _own_and_others(samples)[0] / np.maximum(_own_and_others(found.real)[0], 1e-9)
    parts: Parts = {}
    for pair, (real, real_error), (own, error) in found.look_alikes:
        has_enough = min(found.real[pair].sum(1).min(), samples[pair].sum(1).min()) >= _FEWEST
        if has_enough and real > _CLEAR * real_error and own < _SHOWN * error:
            weaker, other = (found.classes[n] for n in sorted(pair, key=kept.__getitem__))
            saw = (
                f"The samples of {weaker} cannot be told from those of {other}: they stand apart "
                f"by {own:.0%}, and real images by {real:.0%}."
            )
            check = _kept(saw, own, error, real, settings)
            if weaker not in parts or check.status == "failed":
                parts[weaker] = check if check.status == "failed" else Check.not_run("labels", saw)
    return parts


def labels(found: Recognition, settings: GateSettings) -> Check:
    if found.samples is None:
        return Check.not_run("labels", "The samples have none of the data's labels.")
    parts = [*_overall(found.real, found.samples, settings), *_recognised(found, settings).values()]
    if parts:
        return nearest_its_limit(parts)
    return Check.not_run("labels", "A classifier cannot tell even the real classes apart.")


def covered(found: Recognition | Absent, settings: GateSettings) -> Parts:
    """A part of `coverage`: pixels cannot tell that one of two look-alike classes is missing."""
    if isinstance(found, Absent):
        return {}
    least = _LEAST_SHARE if settings.min_coverage == "auto" else settings.min_coverage
    if found.samples is None:
        shares = dict(_shares(found, least))
        fix = f"{LONGER} {CONDITIONAL}"
    else:  # `labels` judges the samples that there are
        lacking = np.flatnonzero((found.samples.sum(1) == 0) & (found.real.sum(1) >= _FEWEST))
        names = (found.classes[number] for number in lacking)
        shares = {name: (0.0, f"There are no samples of {name}.") for name in names}
        fix = "Give the gate samples of every class."
    return {
        name: Check.at_least("coverage", share, least, saw, fix).loosened_if(least < _LEAST_SHARE)
        for name, (share, saw) in shares.items()
    }


def _shares(found: Recognition, least: float) -> Iterator[tuple[str, tuple[float, str]]]:
    """Of its due, that each class has among unlabelled samples, where none at all would show."""
    shares, taken_for, none = found.shares, found.taken_for, found.mistaken_for
    assert shares is not None and taken_for is not None and none is not None
    rates, variances = _rates(found.real, found.real.sum(1, keepdims=True))
    due, due_variance = shares @ rates, shares**2 @ variances
    got, got_variance = _rates(taken_for, taken_for.sum())
    errors = np.sqrt(got_variance + least**2 * due_variance)
    for at in np.flatnonzero(_told_apart(found.real) & (due > none)):
        # Samples may look less like a class than the other classes do.
        share = max((got[at] + errors[at] - none[at]) / (due[at] - none[at]), 0.0)
        saw = (
            f"A classifier of real images takes {got[at]:.1%} of samples for "
            f"{found.classes[at]}. For real images it is {due[at]:.1%}, or {none[at]:.1%} with "
            f"that class removed. With {errors[at]:.1%} added for sampling noise, the samples "
            f"have {share:.0%} of its share."
        )
        if share < least or due[at] - none[at] > errors[at]:
            yield found.classes[at], (share, saw)


def kept_from_baseline(found: Recognition | Absent, title: str, settings: GateSettings) -> Parts:
    """A part of `baseline`: a distance hardly notices that one rare class has gone bad."""
    if isinstance(found, Absent) or found.separations is None or found.samples is None:
        return {}
    (own, own_error), (served, served_error) = found.separations
    losses, parts = served - own, {}
    limits = np.maximum(
        _CLEAR * np.hypot(own_error, served_error), settings.max_class_loss * served
    )
    is_judged = _told_apart(found.real) & (found.samples.sum(1) >= _FEWEST) & np.isfinite(losses)
    fix = "Add images of that class, or raise gate.max_class_loss if the loss is acceptable."
    for at in np.flatnonzero(is_judged):
        saw = (
            f"Its samples of {found.classes[at]} stand out from its others by {own[at]:.2f}, and "
            f"those of {title} by {served[at]:.2f}, where chance gives 0 and the most is 1."
        )
        check = Check.at_most("baseline", losses[at], limits[at], saw, fix, near=limits[at])
        parts[found.classes[at]] = check.loosened_if(settings.raises("max_class_loss"))
    return parts


def rows(found: Recognition | Absent, baseline: str, settings: GateSettings) -> list[ClassRow]:
    """One for each class of the data. `baseline` is that model's title."""
    if isinstance(found, Absent):
        return []
    by_check = {
        "labels": _recognised(found, settings),
        "coverage": covered(found, settings),
        "baseline": kept_from_baseline(found, baseline, settings),
    }
    asked = [parts for check, parts in by_check.items() if check not in settings.skip]
    doubted = {} if "labels" in settings.skip else _merged(found, settings)

    def row(name: str, images: int) -> ClassRow:
        parts = [one[name] for one in asked if name in one]
        if failed := [part for part in parts if part.status == "failed"]:
            return ClassRow(name, "failed", images, failed[0].message.removesuffix(f" {_FIX}"))
        if name in doubted:
            return ClassRow(name, "not_judged", images, doubted[name].message)
        if parts:
            return ClassRow(name, "passed", images, parts[0].message.removesuffix(f" {_FIX}"))
        if any(name in parts for parts in by_check.values()):
            return ClassRow(name, "not_judged", images, "Its check is turned off by gate.skip.")
        return ClassRow(name, "not_judged", images, _why_not(found, name))

    return [row(*one) for one in found.images.items()]


def _why_not(found: Recognition, name: str) -> str:
    if found.images[name] < _FEWEST:
        return f"It has {found.images[name]} real images, and needs {_FEWEST}."
    number = found.classes.index(name)
    if not _told_apart(found.real)[number]:
        return "A classifier cannot tell even its real images from the others."
    if found.samples is None:
        return "It is too rare for its absence to show among samples without labels."
    return f"It has {found.samples[number].sum()} samples, and needs {_FEWEST}."
