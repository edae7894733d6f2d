"""Evidence that is worked out from a few sums, or from the features that were already scored."""

import numpy as np

from components.evaluator.evidence import Absent, Artifact, Recognition
from components.evaluator.metrics import artifacts, recognition
from components.evaluator.metrics.artifacts import Traces
from components.evaluator.metrics.recognition import Labelled
from components.io.arrays import Described

TRACED_IMAGES = 1_000  # of each set; more would hardly lower the noise in their means
_MOST_FITTED = 5_000
_MOST_CLASSES = 2_000


def shared_faults(
    training: Described, held_out: Described, samples: Described
) -> dict[str, Artifact]:
    return measured(*(images.means(artifacts.NAMES) for images in (training, held_out, samples)))


def measured(known: Traces, unseen: Traces, own: Traces) -> dict[str, Artifact]:
    return {
        name: Artifact(*measure(own, known), real=measure(unseen, known).size)
        for name, measure in artifacts.MEASURES.items()
    }


def _labelled(images: Described) -> Labelled:
    rows = np.random.default_rng(0).permutation(len(images))[:_MOST_FITTED]
    return Labelled(images.pick("features", rows), images.pick("labels", rows))


def _among(images: Labelled, classes: np.ndarray) -> Labelled:
    return Labelled(*(column[np.isin(images.labels, classes)] for column in images))


def classes(training: Described, held_out: Described, samples: Described) -> Recognition | Absent:
    known = _labelled(training)
    names = np.setdiff1d(known.labels, [""])
    if len(names) < 2:
        return Absent("The data has no classes.")
    known, unseen = _among(known, names), _among(_labelled(held_out), names)
    if len(names) > min(_MOST_CLASSES, len(known.labels) / 2) or not len(unseen.labels):
        return Absent("Too few of the real images that were scored belong to each class.")
    own = _labelled(samples)
    scored = recognition.scores(known, unseen.features, own.features)
    of_unseen, of_own = (names[one.argmax(1)] for one in scored)
    has_class = np.isin(own.labels, names)
    found = Recognition(
        names.tolist(),
        real=recognition.confusion(unseen.labels, of_unseen, names),
        taken_for=recognition.confusion(of_own, of_own, names).diagonal(),
        mistaken_for=recognition.mistaken_for(scored[0], unseen.labels, names),
    )
    if not has_class.any():
        return found
    teacher = _among(own, names)
    (taught,) = recognition.scores(teacher, unseen.features)
    return found._replace(
        samples=recognition.confusion(own.labels[has_class], of_own[has_class], names),
        utility=float(np.mean(np.unique(teacher.labels)[taught.argmax(1)] == unseen.labels)),
    )
