"""The faults that samples share, worked out from a few sums."""

from components.evaluator.evidence import Artifact
from components.evaluator.metrics import artifacts
from components.evaluator.metrics.artifacts import Traces
from components.io.arrays import Described

TRACED_IMAGES = 1_000  # of each set; more would hardly lower the noise in their means


def shared_faults(
    training: Described, held_out: Described, samples: Described
) -> dict[str, Artifact]:
    return measured(*(images.means(artifacts.NAMES) for images in (training, held_out, samples)))


def measured(known: Traces, unseen: Traces, own: Traces) -> dict[str, Artifact]:
    return {
        name: Artifact(*measure(own, known), real=measure(unseen, known).size)
        for name, measure in artifacts.MEASURES.items()
    }
