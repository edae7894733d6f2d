"""Chooses the real images that models are judged on: none that one of them has trained on."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from components.evaluator.scoring import Collection, Reference
from components.settings import MIN_HELD_OUT
from components.transform import groups, seen, split
from components.transform.dataset import Dataset
from components.transform.seen import Seen
from components.transform.split import TRAIN
from trainer.common import progress
from trainer.common.errors import InputError


def reference(
    dataset: Dataset, candidate: str | None, baseline: str | None, held_out_was_seen: bool = False
) -> Reference:
    """From the data's own split, as the candidate had it. The models are folders."""
    own, other = (seen.by_model(one, dataset) if one else None for one in (candidate, baseline))
    for title, model in (("candidate", own), ("model to compare with", other)):
        if model and model.is_assumed:
            progress.warn(
                f"The {title} keeps no list of its images, so they are known only by their exact "
                "pixels. If they have been saved again since, it may be judged on some."
            )
    return without(Reference.of(seen.followed(dataset, own), held_out_was_seen), own, other)


def apart(data: Collection, holdout: Collection, pictures: Mapping[str, str]) -> Reference:
    """For the user's own held-out images. `pictures` are of both sets, by content hash."""
    both = [
        row._replace(picture=pictures.get(row.content_hash, row.picture))
        for row in (*data.rows, *holdout.rows)
    ]
    both = groups.assigned(both)
    training, held_out = both[: len(data.rows)], both[len(data.rows) :]
    held_out_set = replace(holdout.dataset, rows=held_out)
    # As with `--data d --holdout d/test`. An image that has further files in the data stays there.
    further = _files(data) - _files(holdout)
    if is_part := bool(further) and _files(holdout) <= _files(data):
        training = [row for row in training if row.content_hash in further]
    known = set(map(split.group, training))
    new = [row for row in held_out if split.group(row) not in known]
    kept = split.distinct(new)
    if twins := len(held_out) - len(new):
        found = (
            f"{twins:,} of the {len(held_out):,} held-out images have a copy or their subject in "
            "the data"
        )
        if len(kept) < MIN_HELD_OUT:
            raise InputError(
                f"{found}, and the gate needs {MIN_HELD_OUT} that have none. Name other images "
                "with --holdout, or leave it out."
            )
        progress.warn(f"{found}, and are left out.")
    return Reference(Collection(data.dataset, training), Collection(held_out_set, kept), is_part)


def _files(images: Collection) -> Counter[str]:
    return Counter(row.content_hash for row in images.dataset.rows if row.content_hash)


def without(real: Reference, candidate: Seen | None, baseline: Seen | None) -> Reference:
    real = _unseen_by(real, candidate)
    if candidate and (left := len(real.held_out.rows)) < MIN_HELD_OUT:
        raise InputError(
            f"Only {left} of the held-out images are new to the candidate, and the gate needs "
            f"{MIN_HELD_OUT}. Judge it on images that it has not trained on, with --holdout."
        )
    fair = _unseen_by(real, baseline)
    if (left := len(fair.held_out.rows)) >= min(MIN_HELD_OUT, len(real.held_out.rows)):
        return fair
    why = (
        f"The model to compare with has trained on all but {left} of the "
        f"{len(real.held_out.rows):,} held-out images, and a comparison needs {MIN_HELD_OUT}. Add "
        "new images, or replace it unseen with gate.skip=baseline."
    )
    return replace(real, why_no_baseline=why)


def _unseen_by(real: Reference, model: Seen | None) -> Reference:
    if not model:
        return real
    held_out = real.held_out
    # With the training images, so that one of those is not mistaken for a held-out look-alike.
    rows = [*real.training.rows, *held_out.dataset.decoded()]
    sides = model.sides(list({row.content_hash: row for row in rows}.values()))
    kept = [row for row in held_out.rows if sides.get(split.group(row)) != TRAIN]
    return replace(real, held_out=Collection(held_out.dataset, kept))
