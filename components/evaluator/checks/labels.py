"""The checks on what a classifier of real images takes the samples for."""

import numpy as np

from components.evaluator.evidence import Absent, Recognition
from components.settings import GateSettings
from components.verdict import Check, nearest_its_limit

_FEWEST = 8  # images of a class, on each side, for it to be judged on its own
_CLEAR = 3  # standard errors
_LEAST_LEAD = 0.15  # of held-out images'
_LEAST_SHARE = 0.3  # of its due, that a class must get
_FIX = (
    "Check that each sample has the label that it was drawn for; train for longer, or join "
    "classes that look alike."
)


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
        count = confusion.sum()
        right, variance = _rates(confusion.trace(), count)
        chance = (confusion.sum(0) / count) @ (confusion.sum(1) / count)
        return float(right), float(chance), float(np.sqrt(variance))

    (own, chance, error), (right, real_chance, real_error) = map(right_and_chance, (samples, real))
    if right - real_chance < _CLEAR * real_error or np.count_nonzero(samples.sum(1)) < 2:
        return []
    saw = (
        f"A classifier of real images finds the class of {own:.0%} of samples, where chance gives "
        f"{chance:.0%} ({right:.0%} and {real_chance:.0%} for held-out images)."
    )
    return [_kept(saw, own - chance, error, right - real_chance, settings)]


def _each_class(found: Recognition, samples: np.ndarray, settings: GateSettings) -> list[Check]:
    own, others, errors = _own_and_others(samples)
    real_own, real_others, _ = _own_and_others(found.real)
    counts, parts = samples.sum(1), []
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
            parts.append(Check.at_most("labels", leads[rival], doubts[rival], saw, _FIX))
            continue
        saw += (
            f", and {others[number]:.0%} of the other samples ({real_own[number]:.0%} and "
            f"{real_others[number]:.0%} for held-out images)."
        )
        lead, real_lead = own[number] - others[number], real_own[number] - real_others[number]
        parts.append(_kept(saw, lead, errors[number], real_lead, settings))
    return parts


def labels(found: Recognition, settings: GateSettings) -> Check:
    if found.samples is None:
        return Check.not_run("labels", "The samples have none of the data's labels.")
    parts = _overall(found.real, found.samples, settings)
    if parts := parts + _each_class(found, found.samples, settings):
        return nearest_its_limit(parts)
    return Check.not_run("labels", "A classifier cannot tell even the real classes apart.")


def rarest_class(found: Recognition | Absent, settings: GateSettings) -> list[Check]:
    """A part of `coverage`: pixels cannot tell that one of two look-alike classes is missing."""
    if isinstance(found, Absent):
        return []
    due, due_variance = _rates(found.real.sum(0), found.real.sum())
    none = found.mistaken_for
    if not (judged := _told_apart(found.real) & (due > none)).any():
        return []
    got, got_variance = _rates(found.taken_for, found.taken_for.sum())
    errors = np.sqrt(got_variance + _LEAST_SHARE**2 * due_variance)
    shares = np.where(judged, (got + errors - none) / np.maximum(due - none, 1e-9), np.inf)
    rarest = shares.argmin()
    share = max(shares[rarest], 0.0)  # samples may look less like a class than the other classes do
    saw = (
        f"A classifier of real images takes {got[rarest]:.1%} of samples for "
        f"{found.classes[rarest]}. For held-out images it is {due[rarest]:.1%}, or "
        f"{none[rarest]:.1%} with that class removed. With {errors[rarest]:.1%} added for "
        f"sampling noise, the samples have {share:.0%} of its share."
    )
    least = _LEAST_SHARE if settings.min_coverage == "auto" else settings.min_coverage
    fix = "Train for longer, or set train.conditional."
    return [Check.at_least("coverage", share, least, saw, fix).loosened_if(least < _LEAST_SHARE)]
