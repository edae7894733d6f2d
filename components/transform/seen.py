"""Which images a model has learned from, as hashes, so that it is never judged on them."""

import functools
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from components.ingest.index import Row
from components.io import model_folder, storage
from components.io.arrays import write_arrays
from components.transform import split
from components.transform.dataset import Dataset
from components.transform.near_copies import likeness, rule, search
from components.transform.split import HELD_OUT, TRAIN
from trainer.common.errors import InputError
from trainer.loop import checkpoints

FORMAT = 1
_RELEASED_RULE = re.compile(r"pixel hash 1, holdout (\S+)")


class Damaged(InputError):
    pass


@dataclass(frozen=True)
class Seen:
    split_rule: str
    content: np.ndarray  # uint64 [n], from each image's content hash
    perceptual: np.ndarray  # int8 [n, 32]
    trained: np.ndarray  # bool [n], by this model or one that it started from; else held out
    is_assumed: bool = False  # the model kept no record, and this is worked out from its rule

    @classmethod
    def of(cls, dataset: Dataset) -> "Seen":
        rows = dataset.used()
        trained = np.array([split.side(row) == TRAIN for row in rows])
        return cls(dataset.split_rule, *_hashes(rows), trained)

    def after(self, earlier: "Seen") -> "Seen":
        """With what a model that it started from has learned. It comes out in one order."""
        content, perceptual, trained = (
            np.concatenate([getattr(earlier, name)[earlier.trained], getattr(self, name)])
            for name in ("content", "perceptual", "trained")
        )
        first = np.unique(content, return_index=True)[1]
        return Seen(self.split_rule, content[first], perceptual[first], trained[first])

    def sides(self, rows: Sequence[Row]) -> dict[str, str]:
        """The split that each of these rows' pictures had, for those that the model has met."""
        content, perceptual = _hashes(rows)
        is_gone = ~np.isin(self.content, content) & self.perceptual.any(1)
        # One image of each picture, or a picture's copies would pass for look-alikes.
        one_each = split.distinct(rows)
        sides: dict[str, str] = {}
        for side, had in ((HELD_OUT, ~self.trained), (TRAIN, self.trained)):
            met = [rows[at] for at in np.flatnonzero(np.isin(content, self.content[had]))]
            if len(gone := self.perceptual[had & is_gone]):
                met += [rows[at] for at in _successors(gone, perceptual)]
                if len(one_each) < len(rows):
                    met += [one_each[at] for at in _successors(gone, _hashes(one_each)[1])]
            sides |= dict.fromkeys(map(split.picture, met), side)
        return sides

    def save(self, path: str) -> None:
        names = ("split_rule", "content", "perceptual", "trained")
        arrays = {name: np.asarray(getattr(self, name)) for name in names}
        write_arrays(path, {"format": np.array(FORMAT), **arrays})

    @classmethod
    def load(cls, path: str) -> "Seen":
        try:
            with np.load(io.BytesIO(storage.read(path))) as stored:
                if stored["format"] > FORMAT:
                    raise InputError(
                        f"{path} was written by a newer wgan-pipeline. Upgrade to open it."
                    )
                arrays = (stored[name] for name in ("content", "perceptual", "trained"))
                return cls(str(stored["split_rule"]), *arrays)
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError, RuntimeError) as error:
            raise Damaged(
                f"{path}, the list of what that model trained on, is damaged. Restore it."
            ) from error


def _hashes(rows: Sequence[Row]) -> tuple[np.ndarray, np.ndarray]:
    content = np.array([int(row.content_hash[:16], 16) for row in rows], np.uint64)
    none = "00" * likeness.HASH_BYTES  # a released data set has none
    perceptual = b"".join(bytes.fromhex(row.perceptual_hash or none) for row in rows)
    return content, np.frombuffer(perceptual, np.int8).reshape(-1, likeness.HASH_BYTES)


def _successors(gone: np.ndarray, known: np.ndarray) -> np.ndarray:
    found = (search.in_tree(gone, known, seed) for seed in search.trees(len(known)))
    return rule.successors(functools.reduce(search.merged, found))


def beside(checkpoint: str) -> str:
    """The record lies beside the checkpoint, in a model's folder and in a training run's."""
    return checkpoint[: checkpoint.rfind("/") + 1] + model_folder.SEEN.rpartition("/")[2]


def by_checkpoint(checkpoint: str, dataset: Dataset) -> Seen | None:
    """None for a model that was not trained by a pipeline, and so tells nothing."""
    if storage.is_file(path := beside(checkpoint)):
        return Seen.load(path)
    position = checkpoints.peek(checkpoint) if storage.is_file(checkpoint) else None
    then = position and _RELEASED_RULE.fullmatch(position.identity["split_rule"])
    if not (position and then):
        return None
    rows, holdout = dataset.used(), float(then[1])
    trained = np.array([split.split_of(row.content_hash, holdout) == TRAIN for row in rows])
    is_same_data = position.identity["data"] == dataset.fingerprint
    return Seen(then[0], *_hashes(rows), trained, is_assumed=not is_same_data)


def recorded(folder: str) -> Seen | None:
    """Only a model's own list: its split rule says nothing of images that the user set aside."""
    path = storage.join(folder, model_folder.SEEN)
    return Seen.load(path) if storage.is_file(path) else None


def by_model(folder: str, dataset: Dataset) -> Seen | None:
    return by_checkpoint(storage.join(folder, model_folder.CHECKPOINT), dataset)


def followed(dataset: Dataset, *models: Seen | None) -> Dataset:
    """Split as those models had it: what any trained on is not held out, and the rest stays so."""
    if dataset.split_rule == split.OWN_TESTS:  # they never train; the gate leaves out what was seen
        return dataset
    sides: dict[str, str] = {}
    for seen in filter(None, models):
        for picture, side in seen.sides(dataset.used()).items():
            if side == TRAIN or seen.split_rule == dataset.split_rule:
                sides[picture] = TRAIN if sides.get(picture) == TRAIN else side

    def moved(row: Row) -> Row:
        side = not row.problem and sides.get(split.picture(row))
        return row._replace(moved_to=side) if side and side != split.side(row) else row

    rows = list(map(moved, dataset.rows))
    if rows == dataset.rows:
        return dataset
    return replace(dataset, rows=rows, fingerprint=dataset.fingerprint_of(rows))
