"""The figures that are reported: TFMA's metrics of a candidate, or of two collections."""

import contextlib
from typing import Any

from components.evaluator import image_sets, tfma
from components.evaluator.beam import BASELINE, CANDIDATE, FLOOR, GAUSSIAN, Comparison, Pair
from components.evaluator.case import CannotJudge, Case, NotRun
from components.evaluator.extractors.catalog import Choice
from components.evaluator.features import Workers
from components.evaluator.tfma import Results
from components.ingest.index import Row
from components.io import deletion
from trainer.common.errors import InputError

UNSCORED: dict[str, Any] = dict.fromkeys(
    ("extractor", "weights", "samples", "frechet", "floor", "kid")
)
_NORMAL_95 = 1.96


def score_candidate(case: Case) -> dict[str, Any]:
    """Returns the candidate's reported metrics.

    They are at the first round's count, whatever later rounds the checks needed.
    """
    held_out, choice, skip = case.real.held_out, case.extractor, case.settings.skip
    count = case.counts(held_out, case.candidate)[0]
    sets = {
        CANDIDATE: case.samples(choice, count, held_out),
        FLOOR: case.images(case.real.training, choice, count),
    }
    if "quality" not in skip:
        sets[GAUSSIAN] = case.noise_images(choice, count)
    if "baseline" not in skip and case.new_to_both is held_out:
        with contextlib.suppress(NotRun, CannotJudge):  # that check says why
            if case.counts(held_out, case.candidate, case.rival)[0] == count:
                sets[BASELINE] = case.samples(choice, count, held_out, case.rival)
    real, workers = case.images(held_out, choice, count), case.workers
    comparison = Comparison({name: Pair(real, images) for name, images in sets.items()})
    return _metrics(tfma.analyse(comparison, workers.beam, workers.evaluation_folder), choice)


def score_collections(
    real: tuple[str, list[Row]], fake: tuple[str, list[Row]], choice: Choice, workers: Workers
) -> dict[str, Any]:
    """Returns the metrics of two whole collections, each given as its folder and rows.

    The floor is between the real one's two halves.
    """
    folder, rows = real
    if len(rows) < 12 or len(fake[1]) < 6:
        raise InputError(
            f"Scoring needs 12 real and 6 generated images, not {len(rows)} and {len(fake[1])}."
        )
    # Whole groups go to one half, as far as the halves can still be equal.
    mixed, half = image_sets.subsample(rows, len(rows)), len(rows) // 2
    mixed.sort(key=lambda row: row.group[::-1])
    with deletion.scratch(workers.scratch_folder):
        first, second, own = (
            workers.describe(image_sets.stored(*one), choice)
            for one in ((folder, mixed[:half]), (folder, mixed[half:]), fake)
        )
        comparison = Comparison({CANDIDATE: Pair(first + second, own), FLOOR: Pair(first, second)})
        results = tfma.analyse(comparison, workers.beam, workers.evaluation_folder)
    return _metrics(results, choice) | {"floor_samples": half}


def _metrics(results: Results, choice: Choice) -> dict[str, Any]:
    """The `metrics` object of `--json`."""

    def counted(figures: dict[str, float]) -> dict[str, Any]:
        return {
            k: int(v) if k in ("samples", "real_images") else v for k, v in sorted(figures.items())
        }

    own = results.overall[CANDIDATE]
    margin = _NORMAL_95 * own["frechet_error"]
    return {
        "extractor": choice.name,
        "weights": choice.title,
        **counted(own),
        "frechet_interval": [max(0.0, own["frechet"] - margin), own["frechet"] + margin],
        **{name: one["frechet"] for name, one in results.overall.items() if name != CANDIDATE},
        "by_class": {
            label: counted(one) for label, one in sorted(results.by_class[CANDIDATE].items())
        },
    }
