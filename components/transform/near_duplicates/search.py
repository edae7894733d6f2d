"""Each hash's nearest others, from a forest of random projection trees, in n log n time."""

from typing import NamedTuple

import numpy as np

from components.neighbours import nearest
from components.transform.near_duplicates.likeness import HASH_UNIT

NEIGHBOURS = 12
_LEAF = 1_024  # hashes that are all compared with each other
_TREES = 8  # one parts about a tenth of edited copies, and all eight next to none


class Neighbours(NamedTuple):
    """Each hash's nearest known hashes: their distances and indices."""

    distances: np.ndarray  # float32 [n, NEIGHBOURS], rising; infinite where there are too few
    places: np.ndarray  # int32, among the known hashes


def trees(known: int) -> range:
    """Returns the seeds of the trees that are needed to search so many hashes."""
    return range(1 if known <= _LEAF else _TREES)


def in_tree(queries: np.ndarray, known: np.ndarray, seed: int) -> Neighbours:
    """Returns each query's nearest known hashes within its leaf of one random projection tree."""
    random, shape = np.random.default_rng(seed), (len(queries), NEIGHBOURS)
    found = Neighbours(np.full(shape, np.inf, np.float32), np.full(shape, -1, np.int32))
    nodes = [(np.arange(len(queries)), np.arange(len(known)))]
    while nodes:
        asked, among = nodes.pop()
        if not (len(asked) and len(among)):
            continue
        if len(among) > _LEAF:
            # Between two of the hashes, so that the cut goes across the way that they spread.
            direction = np.subtract(*known[random.choice(among, 2)], dtype=np.float32)
            direction += random.integers(-1, 2, len(direction))
            along, of_asked = known[among] @ direction, queries[asked] @ direction
            if along.min() < along.max():
                cut = max(np.median(along), along.min() + 1)  # they are whole numbers
                low, goes_low = along < cut, of_asked < cut
                nodes += [(asked[goes_low], among[low]), (asked[~goes_low], among[~low])]
                continue
            among = among[:_LEAF]  # they are all the same
        count = min(NEIGHBOURS, len(among))
        distances, places = nearest(queries[asked], known[among], count)
        found.distances[asked, :count] = distances / HASH_UNIT
        found.places[asked, :count] = among[places]
    return found


def turned_in_tree(turned: np.ndarray, seed: int) -> Neighbours:
    """Returns images' neighbours among each other in one tree, in their nearest quarter turn.

    `turned` is [n, 4, 32].
    """
    found = in_tree(turned.reshape(-1, turned.shape[2]), turned[:, 0], seed)
    return _nearest_once(*(one.reshape(len(turned), -1) for one in found))


def merged(one: Neighbours, other: Neighbours) -> Neighbours:
    """Returns the nearest distinct neighbours that two searches found."""
    return _nearest_once(*(np.concatenate(both, 1) for both in zip(one, other, strict=True)))


def _nearest_once(distances: np.ndarray, places: np.ndarray) -> Neighbours:
    """Of lists in which a place may come several times."""
    order = np.lexsort((distances, places))
    distances, places = (np.take_along_axis(each, order, 1) for each in (distances, places))
    distances[:, 1:][places[:, 1:] == places[:, :-1]] = np.inf
    order = np.argsort(distances, axis=1, kind="stable")[:, :NEIGHBOURS]
    return Neighbours(*(np.take_along_axis(each, order, 1) for each in (distances, places)))
