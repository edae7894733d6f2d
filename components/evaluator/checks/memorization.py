"""`memorization`: the samples are not copies of training images.

A copy is much nearer to one training image than to the next few. Real images show how often that
happens by chance, when each is searched for among the other groups. Samples that copy nothing can
still lie nearer to training images than to others, which a membership attack measures.
"""

import functools
import operator
from collections import Counter
from typing import NamedTuple

import numpy as np

from components.evaluator import classes, image_sets, membership, significance
from components.evaluator.case import PIXEL_SAMPLES, Case, Finding
from components.evaluator.metrics import edited_copies
from components.evaluator.metrics.memorization import RANK, closeness, most_by_chance
from components.evaluator.reference import Collection
from components.evaluator.significance import RATE
from components.io.arrays import Described
from components.transform import split
from components.verdict import Check, nearest_its_limit
from trainer.settings import Auto

_THRESHOLDS = np.arange(1, 8) / 10  # of closeness; each gives a test
_RARE = 0.02  # the share of real images past which a threshold no longer marks a copy
_PLAIN = 0.25  # a closeness that is listed as a copy, even if such samples are few
_NEAR = 0.7  # of the limit; small counts vary by about the rest
_CLEARLY = 2  # times real images' rate
_POOLED = 100  # images, whose worth of the overall rate steadies a rare class's own
_REAL, _EDITED = 2_000, 1_000  # images of each real set, and of a model's, that are searched
_FLAT = np.log(3)  # of contrast; such an image shows nothing to copy
_FIX = "Against copying, add images, set train.augment, or train less."


class Searched(NamedTuple):
    """Each image's closeness to its nearest training image, with its class and group."""

    closeness: np.ndarray
    classes: np.ndarray  # str; a sample's label, or else its nearest training image's
    groups: np.ndarray


def judge(case: Case) -> Finding:
    samples, names = _samples(case)
    known = (case.images(one, "pixels").read("keys") for one in case.real.learned())
    keys = {bytes(key) for some in known for key in some}
    is_verbatim = np.array([bytes(key) in keys for key in samples.read("keys")])
    is_verbatim &= samples.read("contrast") > _FLAT
    held_out, trained_on = _real_images(case, _REAL)
    both = held_out + trained_on
    (plain, real), edited = _plain(case, samples, both), _edited(case, samples)

    stated, count = case.settings.max_copies, int(is_verbatim.sum())
    saw = f"In {count:,} of {len(samples):,} samples, a training image is copied pixel for pixel."
    limit = 0 if stated == "auto" else stated
    verbatim = Check.at_most("memorization", count / len(samples), limit, saw, _FIX)
    parts, words = [verbatim.loosened_if(count > 0 and limit > 0)] * bool(count), {}
    if verbatim.status == "failed":
        for name, some in Counter(plain.classes[is_verbatim].tolist()).items():
            saw = f"In {some:,} of its samples, a training image is copied pixel for pixel."
            words[name] = Check.failed("memorization", saw)

    is_copy = is_verbatim | (plain.closeness < _PLAIN)
    figures: dict[str, float | list[float] | None] = {"membership_auc": None}
    for key, how, (own, theirs) in (
        ("copies", "nearly matched one training image", (plain, real)),
        ("edited_copies", "matched one training image when shifted, cropped or recoloured", edited),
    ):
        labels = [name for name in np.unique(own.classes).tolist() if name]
        for name in ("", *(labels if len(labels) > 1 and stated == "auto" else ())):
            rate = RATE / 4 / len(_THRESHOLDS) / (len(labels) if name else 1)
            check, found, expected = compare(own, theirs, name, how, rate, stated)
            if check.status == "failed":
                is_copy[: len(found)] |= found
                words = {name: check} | words if name else words
            if not name:
                figures |= {key: check.value, f"real_{key}": expected}
            parts += [check] * (not name or check.status == "failed")
    if not case.real.held_out_was_seen:
        check, aucs = membership.attack(case, samples, both, np.arange(len(both)) >= len(held_out))
        figures |= aucs
        parts += [check] * (check.status == "failed" or check.is_near_limit or check.is_loosened)
    copies = [name for name, found in zip(names, is_copy, strict=True) if found]
    failed = [one for one in parts if one.status == "failed"]
    check = failed[0] if failed else nearest_its_limit(parts)
    return Finding(check, figures, words, copies)


def _samples(case: Case) -> tuple[Described, list[str]]:
    """Every file of a set. Of a model, enough of each rare class too. With their names."""
    if isinstance(source := case.candidate, Collection):
        return case.images(source, "pixels"), [row.name for row in image_sets.as_read(source.rows)]
    samples, names = case.pixel_samples, [name for name in case.real.training.by_class if name]
    if len(names) > 1 and classes.has_labels(case, source):
        labels = names * max(1, min(50, PIXEL_SAMPLES // len(names)))
        seeds = range(len(samples), len(samples) + len(labels))
        blocks = functools.partial(case.reference.drawn, source, labels, seeds)
        samples = case.describe("of each class", "pixels", blocks) + samples
    labelled = zip(samples.read("groups"), samples.read("labels"), strict=True)
    return samples, [f"seed {seed}" + f" of {label}" * bool(label) for seed, label in labelled]


def _real_images(case: Case, count: int) -> tuple[Described, Described]:
    """Held-out images, and training images with a rare class's first."""
    training = case.real.training
    pictures = set(split.distinct(training.rows))
    rows = [row for row in training.shuffled if row in pictures]
    rows = image_sets.in_turns(rows, lambda row: row.label)[:count]
    own = case.describe(("in turns", count), "pixels", lambda: training.blocks_of(rows))
    return case.images(case.real.held_out, "pixels", count), own


def _plain(case: Case, samples: Described, real: Described) -> tuple[Searched, Searched]:
    def searched(images: Described, apart: bool) -> Searched:
        found, labels = case.neighbours(images, case.pictures, apart), images.read("labels")
        own = np.where(labels == "", found.read("classes"), labels)
        return Searched(closeness(found.read("distances")), own, images.read("groups"))

    return searched(samples, False), searched(real, True)


def _edited(case: Case, samples: Described) -> tuple[Searched, Searched]:
    def searched(images: Described, apart: bool, most: int | None = None) -> Searched:
        blocks = images.blocks(_EDITED // 2)[:most]
        jobs = [(len(block), (block, case.pictures, apart)) for block in blocks]
        found = case.workers.gather("Searching", _search_edited, jobs).read("closeness")
        return Searched(found, *(images.read(name)[: len(found)] for name in ("labels", "groups")))

    most = None if isinstance(case.candidate, Collection) else 3
    held_out, trained_on = _real_images(case, _EDITED // 2)
    return searched(samples, False, most), searched(held_out + trained_on, True)


def _search_edited(images: Described, among: Described, apart: bool) -> dict[str, np.ndarray]:
    thumbnails, groups = images.read("thumbnails"), images.read("groups")
    shortlists = (
        edited_copies.shortlist(
            block.read("thumbnails"),
            thumbnails,
            groups[:, None] == block.read("groups") if apart else None,
        )
        for block in among.blocks()
    )
    return {"closeness": closeness(functools.reduce(operator.add, shortlists).nearest(RANK))}


def compare(
    own: Searched, real: Searched, name: str, how: str, rate: float, stated: float | Auto
) -> tuple[Check, np.ndarray, float]:
    """Compares the share of copies among samples with that among real images.

    It covers the class `name`, or all with "", at the threshold where the samples stand out most.
    Returns the check, which samples it counts, and the share of real images that it would.
    """
    among, theirs = (
        one.classes == name if name else np.ones(len(one.classes), bool) for one in (own, real)
    )
    count = int(among.sum())
    found: list[tuple[float, float, float, np.ndarray]] = []
    for threshold in _THRESHOLDS:
        is_copy, is_real_copy = own.closeness < threshold, real.closeness < threshold
        pooled = _POOLED * bool(name)
        expected = (is_real_copy[theirs].sum() + pooled * is_real_copy.mean()) / (
            theirs.sum() + pooled
        )
        if found and expected > _RARE:
            break
        # As many independent images as each side's groups are worth.
        samples = count / significance.design_effect(is_copy[among] * 1.0, own.groups[among])
        images = (theirs.sum() + pooled) / significance.design_effect(
            is_real_copy * 1.0, real.groups
        )
        by_chance = most_by_chance(samples, expected * images, images, rate) / samples
        most = max(by_chance, _CLEARLY * expected)
        found.append((is_copy[among].mean(), most, expected, is_copy & among))
    share, most, expected, is_copy = max(found, key=lambda one: (one[0] / one[1], one[0]))
    if stated != "auto":
        share, most, expected, is_copy = found[-1]
    saw = (
        f"{is_copy.sum():,} of {count:,} samples{f' of {name}' * bool(name)} ({share:.1%}) {how}, "
        f"against {expected:.1%} of real images."
    )
    limit = most if stated == "auto" else stated
    check = Check.at_most("memorization", share, limit, saw, _FIX, near=_NEAR * limit)
    return check.loosened_if(limit > most), is_copy, float(expected)
