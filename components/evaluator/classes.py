"""Evidence on each class: as many real images and samples of a rare one as of a common one."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from components.evaluator import image_sets
from components.evaluator.beam import BASELINE, CANDIDATE
from components.evaluator.evidence import Absent, LookAlikes, Recognition, Utility
from components.evaluator.image_sets import Block
from components.evaluator.metrics import recognition
from components.evaluator.metrics.recognition import Labelled
from components.evaluator.scoring import Collection, EvalContext, Features, Reference
from components.generator import Reading
from components.ingest.index import Row
from components.transform.split import distinct, picture

_IMAGES = 1_000  # of each set, shared among the classes
_FEWEST, _MOST = 20, 150  # of one class
_MOST_CLASSES = 2_000
_LOOK_ALIKES = 2  # of each class


def _by_class(rows: Sequence[Row]) -> dict[str, list[Row]]:
    found: dict[str, list[Row]] = defaultdict(list)
    for row in image_sets.subsample(rows, len(rows)):
        found[row.label or ""].append(row)
    return found


def ask(
    reference: Reference, models: Mapping[str, Collection | str], most: int, context: EvalContext
) -> Recognition | Absent:
    """`most` is `gate.samples`."""
    training = _by_class(distinct(reference.training.rows))
    held_out = _by_class(reference.held_out.rows)
    every = {name: held_out[name] + training[name] for name in sorted(training) if name}
    names = [name for name, rows in every.items() if len(set(map(picture, rows))) > 1]
    if len(every) < 2:
        return Absent("The data has no classes.")
    if not 2 <= len(names) <= _MOST_CLASSES:
        return Absent(f"It takes from 2 to {_MOST_CLASSES:,} classes of several images each.")
    each = min(max(min(most, _IMAGES) // len(names), _FEWEST), _MOST)
    # One tile of each picture comes before a second of any.
    chosen = {row for name in names for row in image_sets.in_turns(every[name], picture)[:each]}
    known, unseen = (  # in the order in which they are read
        sorted(chosen.intersection(one.rows), key=lambda row: (row.chunk, row.position))
        for one in (reference.training, reference.held_out)
    )
    blocks = {
        "training": Collection(reference.training.dataset, known).blocks(),
        "held_out": Collection(reference.held_out.dataset, unseen).blocks(),
    }
    for title, source in models.items():
        if labelled := _labelled(reference, source, names, each):
            blocks[title] = labelled
        elif title == CANDIDATE:
            blocks[title] = reference.samples(source, each * len(names))
            break  # it has no classes to compare with the baseline's
    if isinstance(described := context.features(blocks), Absent):
        return described
    features = {title: _numbered(one, names) for title, one in described.items()}
    real = [features[title] for title in ("training", "held_out") if title in features]
    found = measure(
        names,
        np.array([len(training[name]) for name in names]),
        Labelled(*map(np.concatenate, zip(*real, strict=True))),
        np.arange(len(known + unseen)) >= len(known),
        features[CANDIDATE],
        features.get(BASELINE),
        np.unique([picture(row) for row in known + unseen], return_inverse=True)[1],
    )
    return found._replace(images={name: len(rows) for name, rows in every.items()})


def _labelled(
    reference: Reference, source: Collection | str, names: list[str], each: int
) -> list[Block]:
    """So many of each class. None of a source that has none of these labels."""
    if isinstance(source, Collection):
        own = _by_class(source.rows)
        return Collection(source.dataset, [r for name in names for r in own[name][:each]]).blocks()
    if not (offered := set(reference.generator(source).labels)):
        return []
    # A model that numbers its classes in another way is asked for each, and fails for each.
    labels = ([name for name in names if name in offered] or names) * each
    reading = reference.readings.get(source, Reading())
    return image_sets.generated(source, reading, labels, reference.training.dataset.shape)


def _numbered(images: Features, names: list[str]) -> Labelled:
    """A label that is none of these has the number −1."""
    numbers = {name: number for number, name in enumerate(names)}
    labels = [numbers.get(label, -1) for label in images.labels]
    return Labelled(images.rows, np.array(labels))


def measure(
    names: list[str],
    sizes: np.ndarray,
    real: Labelled,
    is_held_out: np.ndarray,
    samples: Labelled,
    served: Labelled | None = None,
    pictures: np.ndarray | None = None,
) -> Recognition:
    """`sizes` are the classes' in the training data, which unlabelled samples should follow.

    `pictures` numbers the real images, alike for the tiles of one.
    """
    pictures = np.arange(len(real.labels)) if pictures is None else pictures
    count, shares = len(names), sizes / sizes.sum()
    of_real = recognition.cross_validated(real, count, pictures)
    found = Recognition(
        dict(zip(names, sizes, strict=True)), names, recognition.confusion(real.labels, of_real)
    )
    if (samples.labels < 0).all():
        weights = recognition.weights(real.labels, shares)
        features = recognition.aligned(samples.features, None, real.features, weights)
        taken_for = recognition.scores(real, features, count).argmax(1)
        return found._replace(
            shares=shares,
            taken_for=np.bincount(taken_for, minlength=count),
            mistaken_for=recognition.mistaken_for(of_real, real.labels, weights),
        )

    def like_real(own: Labelled) -> Labelled:
        same = real.some(np.isin(real.labels, own.labels))
        weights = recognition.weights(own.labels), recognition.weights(same.labels)
        features = recognition.aligned(own.features, weights[0], same.features, weights[1])
        return Labelled(features, own.labels)

    samples = like_real(samples)
    scored = recognition.scores(real, samples.features, count)
    both = (real.labels, of_real), (samples.labels, scored)
    pairs = [
        LookAlikes(pair, *(recognition.separation_of_two(*one, pair) for one in both))
        for pair in recognition.look_alikes(found.real, _LOOK_ALIKES)
    ]
    found = found._replace(samples=recognition.confusion(samples.labels, scored), look_alikes=pairs)
    if served and len(shared := np.intersect1d(samples.labels, served.labels)) > 1:
        rivals = (like_real(one.some(np.isin(one.labels, shared))) for one in (samples, served))
        own, other = (
            recognition.separation(one.labels, recognition.scores(real, one.features, count))
            for one in rivals
        )
        found = found._replace(separations=(own, other))
    if not (is_held_out.any() and len(np.unique(samples.labels)) > 1):
        return found
    unseen = real.some(is_held_out)
    taught = recognition.scores(samples, unseen.features, count), of_real[is_held_out]
    own_accuracy, real_accuracy = (
        recognition.balanced_accuracy(recognition.confusion(unseen.labels, one)) for one in taught
    )
    return found._replace(utility=Utility(own_accuracy, real_accuracy, 1 / count))
