"""Which images a model has learned from, as hashes, so that it is never judged on them."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from components.ingest.index import Row
from components.io import model_folder, seen_list, storage
from components.io.seen_list import SeenList
from components.transform import split
from components.transform.dataset import Dataset
from components.transform.near_duplicates import likeness
from components.transform.split import HELD_OUT, TRAIN
from trainer.loop import checkpoints

_RELEASED_RULE = re.compile(r"pixel hash 1, holdout (\S+)")
_PAIRS_AT_ONCE = 2**24


@dataclass(frozen=True)
class Seen:
    """The images that a model trained on or held out, with the fields of a `SeenList`."""

    split_rule: str
    content: np.ndarray
    tokens: np.ndarray
    trained: np.ndarray
    is_assumed: bool = False  # the model kept no record, and this is worked out from its rule

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> "Seen":
        rows = dataset.used()
        trained = np.array([split.side(row) == TRAIN for row in rows])
        return cls(dataset.split_rule, _content(rows), _tokens(rows), trained)

    def after(self, earlier: "Seen") -> "Seen":
        """Returns this list plus what its starting model trained on, in a fixed order."""
        content, tokens, trained = (
            np.concatenate([getattr(earlier, name)[earlier.trained], getattr(self, name)])
            for name in ("content", "tokens", "trained")
        )
        first = np.unique(content, return_index=True)[1]
        return Seen(self.split_rule, content[first], tokens[first], trained[first])

    def sides(self, rows: Sequence[Row]) -> dict[str, str]:
        """Returns the split that each of these rows' groups had, where the model has met it."""
        content = _content(rows)
        is_gone = ~np.isin(self.content, content) & self.tokens.any(1)
        tokens = _tokens(rows if is_gone.any() else [])
        sides: dict[str, str] = {}
        for side, had in ((HELD_OUT, ~self.trained), (TRAIN, self.trained)):
            met = [*np.flatnonzero(np.isin(content, self.content[had]))]
            met += _successors(self.tokens[had & is_gone], tokens)
            sides |= {split.group(rows[at]): side for at in met}
        return sides

    def save(self, path: str) -> None:
        seen_list.save(path, SeenList(self.split_rule, self.content, self.tokens, self.trained))

    @classmethod
    def load(cls, path: str) -> "Seen":
        return cls(*seen_list.load(path))


def _content(rows: Sequence[Row]) -> np.ndarray:
    return np.array([int(row.content_hash[:16], 16) for row in rows], np.uint64)


def _tokens(rows: Sequence[Row]) -> np.ndarray:
    none = "00" * likeness.HASH_BYTES  # a released data set has none
    perceptual = b"".join(bytes.fromhex(row.perceptual_hash or none) for row in rows)
    return seen_list.tokens_of(np.frombuffer(perceptual, np.int8).reshape(-1, likeness.HASH_BYTES))


def _successors(gone: np.ndarray, known: np.ndarray) -> list[int]:
    """For each image of which only tokens are left, the one that shares the most of them, if any.

    With no pixels to compare, a doubt counts as a copy.
    """
    if not len(gone):
        return []
    both, bands = np.concatenate([gone, known]).astype(np.int64), gone.shape[1]
    columns = np.unique(both * bands + np.arange(bands), return_inverse=True)[1].ravel()
    owners = np.repeat(np.arange(len(both)), bands)
    has = csr_array((np.ones(both.size, np.int8), (owners, columns)))
    among, step = has[len(gone) :].T.tocsr(), max(1, _PAIRS_AT_ONCE // len(known))
    found = []
    for start in range(0, len(gone), step):
        shared = has[start : min(start + step, len(gone))] @ among
        found += np.ravel(shared.argmax(1))[np.diff(shared.indptr) > 0].tolist()
    return found


def beside(checkpoint: str) -> str:
    """Returns the path at which a training run keeps its list, beside its checkpoint."""
    return storage.join(posixpath.dirname(checkpoint), seen_list.FILE_NAME)


def by_checkpoint(checkpoint: str, dataset: Dataset) -> Seen | None:
    """Returns the images that a checkpoint's model has met, from its list or else its split rule.

    It is None for a model that was not trained by a pipeline, and so tells nothing.
    """
    if checkpoint.endswith(model_folder.CHECKPOINT) and (
        own := recorded(checkpoint.removesuffix(model_folder.CHECKPOINT) or ".")
    ):
        return own
    if storage.is_file(path := beside(checkpoint)):
        return Seen.load(path)
    position = checkpoints.peek(checkpoint) if storage.is_file(checkpoint) else None
    then = position and _RELEASED_RULE.fullmatch(position.identity["split_rule"])
    if not (position and then):
        return None
    rows, holdout = dataset.used(), float(then[1])
    trained = np.array([split.split_of(row.content_hash, holdout) == TRAIN for row in rows])
    is_same_data = position.identity["data"] == dataset.fingerprint
    return Seen(then[0], _content(rows), _tokens(rows), trained, is_assumed=not is_same_data)


def recorded(folder: str) -> Seen | None:
    """Returns the model's own stored list, or None.

    It never falls back on the split rule, which says nothing of images that the user set aside.
    """
    return Seen.load(path) if (path := seen_list.find_list(folder)) else None


def by_model(folder: str, dataset: Dataset) -> Seen | None:
    """Returns the images that the model in `folder` has met, as `by_checkpoint` does."""
    return by_checkpoint(storage.join(folder, model_folder.CHECKPOINT), dataset)


def followed(dataset: Dataset, *models: Seen | None) -> Dataset:
    """Returns the data set, split as those models had it.

    What any of them trained on is not held out, and what they held out stays so.
    """
    if dataset.split_rule == split.OWN_TESTS:  # they never train; the gate leaves out what was seen
        return dataset
    sides: dict[str, str] = {}
    for seen in filter(None, models):
        for group, side in seen.sides(dataset.used()).items():
            if side == TRAIN or seen.split_rule == dataset.split_rule:
                sides[group] = TRAIN if sides.get(group) == TRAIN else side
    if sides:
        trained = {group for group, side in sides.items() if side == TRAIN}
        sides = {split.group(row): split.side(row) for row in dataset.used()} | sides
        sides = split.with_every_class(dataset.used(), sides, 0, trained)

    def moved(row: Row) -> Row:
        side = not row.problem and sides.get(split.group(row))
        return row._replace(moved_to=side) if side and side != split.side(row) else row

    rows = list(map(moved, dataset.rows))
    if rows == dataset.rows:
        return dataset
    return replace(dataset, rows=rows, fingerprint=dataset.fingerprint_of(rows))
