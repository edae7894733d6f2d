"""Groups near-duplicates on Beam: hash each image, search the hashes, compare the suspects.

Trousers, or parts on a production line, are closer to each other than a photograph is to its own
edit. So among look-alikes, a copy may differ by little more than noise.
"""

import functools
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from components import beam_jobs
from components.ingest.index import Row
from components.io import deletion, image_records, storage
from components.io.arrays import Described, read_arrays, write_arrays
from components.settings import BeamSettings
from components.transform.near_duplicates import likeness, search
from components.transform.near_duplicates.likeness import Difference, Thumbnails
from components.transform.near_duplicates.search import Neighbours
from trainer.common.errors import WganError

Arrays = dict[str, np.ndarray]
_PAIRS_IN_JOB = 50_000
_PAIRS_AT_ONCE = 1_000
_BLOCK = 1 << 15  # images; a job's pairs come from few blocks, so it reads few files
_FEW_COPIES = 3  # of one picture, which hide none of its neighbours
# Distances between hashes, and overall differences: both are shares of an image's contrast.
_CLOSE, _FAR = 0.12, 0.35
_ROUNDING = 0.008  # of a hash's bytes, within which nothing stands out
_EMPTY = 0.4  # an image has no look-alikes if its last neighbour is this far
_GAP = 0.5  # a copy's distance, over that of the neighbours beyond it
_WIDE_GAP = 1 / 3  # which allows for a camera that has moved a little
_DETAIL, _MOVED_DETAIL = 0.35, 0.75
_CHECKED = 5  # of an image's close neighbours; the others are reached through them
# Local differences, in levels.
_NOISE, _COMPRESSION = 6, 16
_TINT = 24
# A picture with this many images, and this share of a class or of all, is what the data looks like.
_CROWDS = (20, 1 / 2), (50, 1 / 10)


class Suspects(NamedTuple):
    """Pairs of images whose hashes are close enough for them to be near-duplicates."""

    pairs: np.ndarray  # [n, 2]
    before_gap: np.ndarray  # the next neighbours are much further
    gap: np.ndarray  # its distance over the last neighbour's; 1 among look-alikes

    @property
    def stand_out(self) -> np.ndarray:
        """Returns which pairs are much closer than their other neighbours, and not merely close."""
        return self.before_gap | (self.gap < _GAP)

    def some(self, which: np.ndarray | slice) -> "Suspects":
        return Suspects(*(column[which] for column in self))


def _surroundings(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`before_gap` and `gap`, for each neighbour."""
    distances = distances.clip(_ROUNDING, 1)
    last = distances[:, -1:]
    is_gap = distances < _GAP * np.concatenate([distances[:, 1:], last], 1)
    before_gap = np.logical_or.accumulate((is_gap & (distances < _CLOSE))[:, ::-1], 1)[:, ::-1]
    return before_gap, np.where(
        (last > _EMPTY) & (distances < _FAR), distances / last.clip(_EMPTY), 1
    )


def find_suspects(found: Neighbours) -> Suspects:
    """Returns the pairs that may be near-duplicates, from a search of hashes among themselves.

    In that search, each hash finds itself first.
    """
    distances, places = found.distances[:, 1:], found.places[:, 1:]
    own = np.arange(len(places))[:, None]
    places = np.where(places == own, found.places[:, :1], places)  # unless another is equal
    before_gap, gap = _surroundings(distances)
    is_close = (distances < _CLOSE) & (np.arange(places.shape[1]) < _CHECKED)
    rows, columns = np.nonzero((is_close | before_gap | (gap < _GAP)) & np.isfinite(distances))
    pairs = np.stack([rows, places[rows, columns]], 1)
    return Suspects(pairs, before_gap[rows, columns], gap[rows, columns])


def confirmed(suspected: Suspects, difference: Difference) -> np.ndarray:
    """Returns which suspected pairs are near-duplicates, by how their thumbnails differ."""
    overall, detail, local, color = difference
    allowed = np.where(suspected.before_gap, _COMPRESSION, _NOISE)
    is_same = (overall < _CLOSE) & (local < allowed) & (color < allowed)
    has_same_detail = detail < np.where(suspected.gap < _WIDE_GAP, _MOVED_DETAIL, _DETAIL)
    is_edit = (suspected.gap < _GAP) & (overall < _FAR) & has_same_detail & (color < _TINT)
    return is_same | is_edit


def crowded(leaders: np.ndarray, labels: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Returns which images were merged only because all look alike, like parts under a camera.

    Look-alikes that all have one of several `origins`, such as one subject, are frames of a scene.
    """
    (least, of_class), (least_of_all, of_all) = _CROWDS
    pairs = leaders * (labels.max() + 1) + labels
    _, pair, together = np.unique(pairs, return_inverse=True, return_counts=True)
    fills_class = (together[pair] >= least) & (
        together[pair] > of_class * np.bincount(labels)[labels]
    )
    sizes = np.bincount(leaders)[leaders]
    is_large = (sizes >= least_of_all) & (sizes > of_all * len(leaders))
    if origins.any():
        is_large &= origins != origins[leaders]
    return np.isin(leaders, leaders[fills_class | is_large])


def grouped(sources: Mapping[str, Sequence[Row]], beam: BeamSettings, scratch: str) -> list[Row]:
    """Finds near-duplicates, and returns the rows with their `perceptual_hash` and `picture`.

    `sources` holds the rows of each folder of decoded images.
    """
    chunks: dict[str, list[Row]] = defaultdict(list)
    for folder, rows in sources.items():
        for row in rows:
            if not row.problem:
                chunks[storage.join(folder, row.chunk)].append(row)
    with deletion.scratch(scratch):
        workers = _Workers(beam, scratch)
        paths = [workers.path("thumbnails", number) for number in range(len(chunks))]
        jobs = [
            (chunk, [row.position for row in rows], path)
            for (chunk, rows), path in zip(chunks.items(), paths, strict=True)
        ]
        hashes = np.concatenate([one["hashes"] for one in workers.run("Hash", _hash, jobs)])
        thumbnails = Described.from_counts({path: len(positions) for _, positions, path in jobs})
        # In order of content, so that the groups do not depend on names or on the container.
        content = [row.content_hash for rows in chunks.values() for row in rows]
        names, places = np.unique(np.array(content, "S"), return_index=True)
        # A group's first image decides its split, so the order must not follow the split's digits.
        order = np.argsort([name[::-1] for name in names.tolist()])
        places = places[order]
        facts = [
            (row.label or "", row.subject or posixpath.dirname(chunk))
            for chunk, rows in chunks.items()
            for row in rows
        ]
        classes, origins = (
            np.unique(one, return_inverse=True)[1][places] for one in zip(*facts, strict=True)
        )
        leaders = places[_leaders(hashes[places], classes, origins, places, thumbnails, workers)]

    sizes = np.bincount(leaders, minlength=len(content))
    numbers = {content[place]: number for number, place in enumerate(places)}

    def marked(row: Row) -> Row:
        number = numbers[row.content_hash]
        picture = content[leaders[number]] if sizes[leaders[number]] > 1 else ""
        upright = hashes[places[number], 0]
        return row._replace(perceptual_hash=upright.tobytes().hex(), picture=picture)

    return [
        marked(row) if row.content_hash in numbers else row
        for rows in sources.values()
        for row in rows
    ]


@dataclass(frozen=True)
class _Workers:
    beam: BeamSettings
    scratch: str
    suffix: str = ""  # so that no round takes another's files for its own

    def path(self, kind: str, number: int) -> str:
        return storage.join(self.scratch, kind + self.suffix, f"{number:05d}.npz")

    def run(self, name: str, work: Callable[..., Arrays], jobs: Sequence[Any]) -> Iterator[Arrays]:
        """What `work` gives for each job's arguments."""
        paths = [self.path(name.lower(), number) for number in range(len(jobs))]
        calls = [(work, job, path) for job, path in zip(jobs, paths, strict=True)]
        beam_jobs.run_each(self.beam, name, _work_and_write, calls)
        for path in paths:
            if not storage.is_file(path):
                raise WganError(
                    f"Beam reported success but lost {path}. Check the runner in beam.args, and "
                    "that its workers share the work folder."
                )
            yield read_arrays(path)


def _work_and_write(call: tuple[Callable[..., Arrays], Any, str]) -> None:
    work, arguments, path = call
    write_arrays(path, work(*arguments))


def _leaders(
    hashes: np.ndarray,
    classes: np.ndarray,
    origins: np.ndarray,
    places: np.ndarray,
    thumbnails: Described,
    workers: _Workers,
) -> np.ndarray:
    """For each image, the first of its group. `places` are their rows among the thumbnails.

    Many copies of one frame fill its list of neighbours, so the groups are searched again.
    """
    count = len(hashes)
    leaders, has_picture = np.arange(count), hashes[:, 0].any(1)
    plain_copies = np.zeros((0, 2), int)
    for number in range(count):
        active = np.flatnonzero(has_picture & (leaders == np.arange(count)))
        if len(active) < 2:
            break
        this_round = _Workers(workers.beam, workers.scratch, f"_{number}")
        suspects = find_suspects(_neighbours(hashes[active], this_round))
        pairs = active[suspects.pairs]
        are_copies = _are_copies(suspects._replace(pairs=places[pairs]), thumbnails, this_round)
        if not number:
            plain_copies = pairs[are_copies & suspects.stand_out]
        leaders = joined(leaders, pairs[are_copies])
        if np.bincount(leaders[active]).max() <= _FEW_COPIES:
            break
    is_crowd = crowded(leaders, classes, origins)
    return joined(np.where(is_crowd, np.arange(count), leaders), plain_copies)


def joined(leaders: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Merges the groups of each pair, and returns for each item the first of its group."""
    count = len(leaders)
    edges = np.concatenate([pairs, np.stack([np.arange(count), leaders], 1)])
    graph = coo_array((np.ones(len(edges), bool), tuple(edges.T)), (count, count))
    groups = connected_components(graph, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups]


def _hash(chunk: str, positions: list[int], path: str) -> Arrays:
    images = [record.pixels for record in image_records.read(chunk)]
    thumbnails = likeness.thumbnails([images[position] for position in positions])
    write_arrays(path, thumbnails._asdict())
    return {"hashes": likeness.turned_hashes(thumbnails.grey)}


def _neighbours(hashes: np.ndarray, workers: _Workers) -> search.Neighbours:
    write_arrays(path := workers.path("searched", 0), {"hashes": hashes})
    found = workers.run("Search", _search, [(path, seed) for seed in search.trees(len(hashes))])
    return functools.reduce(search.merged, (search.Neighbours(**one) for one in found))


def _search(path: str, seed: int) -> Arrays:
    return search.turned_in_tree(read_arrays(path)["hashes"], seed)._asdict()


def _are_copies(suspects: Suspects, thumbnails: Described, workers: _Workers) -> np.ndarray:
    order = np.lexsort(np.sort(suspects.pairs, 1).T // _BLOCK)
    shares = [order[start:][:_PAIRS_IN_JOB] for start in range(0, len(order), _PAIRS_IN_JOB)]
    jobs = [(suspects.some(share), thumbnails) for share in shares]
    are_copies = np.zeros(len(order), bool)
    for share, found in zip(shares, workers.run("Compare", _compare, jobs), strict=True):
        are_copies[share] = found["are_copies"]
    return are_copies


def _compare(suspects: Suspects, thumbnails: Described) -> Arrays:
    wanted = np.unique(suspects.pairs)
    grey, color = (thumbnails.pick(name, wanted) for name in Thumbnails._fields)
    found = []
    for start in range(0, len(suspects.pairs), _PAIRS_AT_ONCE):
        some = suspects.some(slice(start, start + _PAIRS_AT_ONCE))
        both = (Thumbnails(grey[at], color[at]) for at in np.searchsorted(wanted, some.pairs.T))
        found.append(confirmed(some, likeness.difference(*both)))
    return {"are_copies": np.concatenate(found)}
