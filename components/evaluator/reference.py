"""The real images that models are judged on, none of which a model has trained on."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from components.evaluator import image_sets
from components.evaluator.image_sets import Block
from components.generator import Generator, Reading
from components.ingest.index import Row
from components.settings import MIN_HELD_OUT
from components.transform import groups, seen, split
from components.transform.dataset import Dataset
from components.transform.seen import Seen
from components.transform.split import HELD_OUT, TRAIN
from trainer.common import progress
from trainer.common.errors import InputError

_SHORTFALL = 0.05  # of a set, that classes which have run out may leave to the others


@dataclass(frozen=True, eq=False)
class Collection:
    """Some of a data set's images."""

    dataset: Dataset
    rows: list[Row]

    @functools.cached_property
    def shuffled(self) -> list[Row]:
        return image_sets.subsample(self.rows, len(self.rows))

    @functools.cached_property
    def by_class(self) -> dict[str, list[Row]]:
        """Returns each class's rows, shuffled, with one of each group before a second of any."""
        found: dict[str, list[Row]] = defaultdict(list)
        for row in self.shuffled:
            found[row.label or ""].append(row)
        return {name: image_sets.in_turns(rows, split.group) for name, rows in found.items()}

    def blocks(self, count: int | None = None) -> list[Block]:
        return self.blocks_of(self.rows if count is None else self.shuffled[:count])

    def blocks_of(self, rows: Sequence[Row]) -> list[Block]:
        return image_sets.stored(self.dataset.folder, rows)

    def in_proportion(self, real: "Collection") -> list[Row]:
        """Returns as many rows as can keep the real class proportions, wherever the list is cut.

        A labelled set mostly has as many of each class, which is no fault of its generator's.
        """
        shares = {name: len(rows) / len(real.rows) for name, rows in real.by_class.items()}
        if not self.by_class.keys() <= shares.keys() - {""}:
            return self.shuffled
        turns = [
            ((place + 0.5) / shares[name], row)
            for name, rows in self.by_class.items()
            for place, row in enumerate(rows)
        ]
        turns.sort(key=lambda turn: turn[0])
        due = np.array([turn for turn, _ in turns]) * sum(shares[name] for name in self.by_class)
        is_even = np.arange(1, len(turns) + 1) >= (1 - _SHORTFALL) * due
        count = max(MIN_HELD_OUT, int(np.flatnonzero(is_even).max(initial=0)) + 1)
        return [row for _, row in turns[:count]]


Source = Collection | str  # generated images, or a model's path


@dataclass(frozen=True)
class Reference:
    """The training and held-out images that a model is judged against.

    `held_out_was_seen` says that a model may have been trained on both.
    """

    training: Collection
    held_out: Collection
    held_out_was_seen: bool = False
    readings: dict[str, Reading] = field(default_factory=dict)  # that match them, by model
    new_to_baseline: Collection | None = None  # of the held-out images, unless all are

    @classmethod
    def from_dataset(cls, dataset: Dataset, held_out_was_seen: bool = False) -> "Reference":
        """Builds it from the data set's split. Held-out near-duplicates count once."""
        held_out = Collection(dataset, split.distinct(dataset.used(HELD_OUT)))
        return cls(Collection(dataset, dataset.used(TRAIN)), held_out, held_out_was_seen)

    @property
    def is_random_split(self) -> bool:
        """Returns whether chance alone decided which images are held out, and not the user."""
        training, held_out = self.training.dataset, self.held_out.dataset
        return training.folder == held_out.folder and held_out.split_rule != split.OWN_TESTS

    def learned(self) -> list[Collection]:
        """Returns all the real images that the candidate may have trained on."""
        if not self.held_out_was_seen:
            return [self.training]
        known, dataset = {row.content_hash for row in self.training.rows}, self.held_out.dataset
        others = [row for row in dataset.used() if row.content_hash not in known]
        return [self.training, Collection(dataset, others)]

    def samples(self, source: Source, count: int, like: Collection | None = None) -> list[Block]:
        """Returns blocks of up to `count` samples of the source.

        Their classes are in the proportions of `like`, or of the held-out images.
        """
        like = like or self.held_out
        if isinstance(source, Collection):
            return source.blocks_of(source.in_proportion(like)[:count])
        labels = [like.shuffled[seed % len(like.rows)].label or "" for seed in range(count)]
        return self.drawn(source, labels)

    def drawn(
        self, model: str, labels: Sequence[str], seeds: Sequence[int] | None = None
    ) -> list[Block]:
        reading = self.readings.get(model, Reading())
        return image_sets.generated(model, reading, labels, self.training.dataset.shape, seeds)

    def generator(self, model: str) -> Generator:
        return image_sets.open_generator(model, self.readings.get(model, Reading()))


def learned_by(model: str | None, dataset: Dataset, title: str) -> Seen | None:
    """Returns the images that the model in that folder trained on, or None if unknown."""
    found = seen.by_model(model, dataset) if model else None
    if found and found.is_assumed:
        progress.warn(
            f"The {title} keeps no list of its images, so they are known only by their exact "
            "pixels. If they have been saved again since, it may be judged on some."
        )
    return found


def from_split(
    dataset: Dataset, candidate: Seen | None, baseline: Seen | None, held_out_was_seen: bool = False
) -> Reference:
    """Returns the reference from the data's own split, as the candidate had it."""
    real = Reference.from_dataset(seen.followed(dataset, candidate), held_out_was_seen)
    return without(real, candidate, baseline)


def apart(data: Collection, holdout: Collection, pictures: Mapping[str, str]) -> Reference:
    """Returns the reference for the user's own held-out images, less those related to the data.

    `pictures` maps both sets' content hashes to their near-duplicate groups.
    """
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
            f"The data holds a copy or the subject of {twins:,} of the {len(held_out):,} held-out "
            "images"
        )
        if len(kept) < MIN_HELD_OUT:
            raise InputError(
                f"{found}, and the gate needs {MIN_HELD_OUT} that have none. Name other images "
                "with --holdout, or leave it out."
            )
        progress.warn(f"{found}. Such images are left out.")
    return Reference(Collection(data.dataset, training), Collection(held_out_set, kept), is_part)


def _files(images: Collection) -> Counter[str]:
    return Counter(row.content_hash for row in images.dataset.rows if row.content_hash)


def without(real: Reference, candidate: Seen | None, baseline: Seen | None) -> Reference:
    """Returns the reference without the held-out images that the candidate trained on.

    Those that are new to the baseline too become `new_to_baseline`.
    """
    real = replace(real, held_out=_unseen_by(real, candidate) or real.held_out)
    if candidate and (left := len(real.held_out.rows)) < MIN_HELD_OUT:
        raise InputError(
            f"Only {left} of the held-out images are new to the candidate, and the gate needs "
            f"{MIN_HELD_OUT}. Judge it on images that it has not trained on, with --holdout."
        )
    return replace(real, new_to_baseline=_unseen_by(real, baseline))


def _unseen_by(real: Reference, model: Seen | None) -> Collection | None:
    """None if it has seen none."""
    if not model:
        return None
    held_out = real.held_out
    # With the training images, so that one of those is not mistaken for a held-out look-alike.
    rows = [*real.training.rows, *held_out.dataset.decoded(), *held_out.rows]
    sides = model.sides(list({(row.content_hash, row.group): row for row in rows}.values()))
    kept = [row for row in held_out.rows if sides.get(split.group(row)) != TRAIN]
    return Collection(held_out.dataset, kept) if len(kept) < len(held_out.rows) else None
