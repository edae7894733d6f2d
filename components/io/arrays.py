"""Where a described set's arrays are, so that each worker reads only the rows that it needs."""

import io
import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from components.io import storage

BLOCK_ROWS = 4_000  # two blocks' distances take 64 MB, and far longer to compute than to read


def write_arrays(path: str, arrays: Mapping[str, np.ndarray]) -> None:
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)  # type: ignore[arg-type, unused-ignore]
    storage.write(path, buffer.getvalue())


def read_arrays(path: str) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(storage.read(path))))


@dataclass(frozen=True)
class Described:
    """A handle to arrays in .npz files that describe a set of images, with one row per image."""

    pieces: tuple[tuple[str, range], ...]  # a file, and some of its rows

    @classmethod
    def from_counts(cls, counts: Mapping[str, int]) -> "Described":
        return cls(tuple((path, range(count)) for path, count in counts.items()))

    def __len__(self) -> int:
        return sum(len(rows) for _, rows in self.pieces)

    def __add__(self, other: "Described") -> "Described":
        return Described(self.pieces + other.pieces)

    def blocks(self, most: int | None = None) -> list["Described"]:
        """Splits the set into blocks of equal size, at the same rows however the files are cut."""
        total = len(self)
        count = -(-total // min(most or BLOCK_ROWS, BLOCK_ROWS))
        edges = [total * number // count for number in range(count + 1)]
        return [self._between(*ends) for ends in itertools.pairwise(edges)]

    def _between(self, start: int, stop: int) -> "Described":
        pieces, passed = [], 0
        for path, rows in self.pieces:
            if some := rows[max(0, start - passed) : max(0, stop - passed)]:
                pieces.append((path, some))
            passed += len(rows)
        return Described(tuple(pieces))

    def parts(self, name: str) -> Iterator[np.ndarray]:
        """Yields the named array's rows, a file at a time."""
        for path, rows in self.pieces:
            with np.load(io.BytesIO(storage.read(path))) as arrays:
                yield arrays[name][rows.start : rows.stop]

    def read(self, name: str) -> np.ndarray:
        return np.concatenate(list(self.parts(name)))

    def means(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """Returns the per-image means of arrays that hold a sum for each batch of images.

        It is only right for a set of whole files.
        """
        return {name: self.read(name).sum(0) / len(self) for name in names}

    def pick(self, name: str, rows: np.ndarray) -> np.ndarray:
        """Returns those rows of the named array in that order, reading one file at a time."""
        rising, passed = np.sort(rows), 0
        found: list[np.ndarray] = []
        for piece in self.pieces:
            first, last = np.searchsorted(rising, [passed, passed + len(piece[1])])
            if first < last or not found:
                found.append(Described((piece,)).read(name)[rising[first:last] - passed])
            passed += len(piece[1])
        return np.concatenate(found)[np.searchsorted(rising, rows)]
