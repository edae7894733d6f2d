"""Looks at samples' pixels for junk, blur, missing parts of the data and copies.

Held-out images go through the same tests. Their scores, named `real_…`, set the default limits.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import numpy as np

from components.beam_jobs import over_jobs
from components.evaluator.evidence import Pixels
from components.evaluator.metrics import edited_copies, memorization, pixels
from components.evaluator.metrics.coverage import Regions, mapped
from components.evaluator.metrics.edited_copies import Shortlist
from components.evaluator.metrics.prdc import Columns
from components.io.arrays import Described
from components.neighbours import Nearest

_MEASURES = Pixels._fields
_ALLOWANCES = ("copies_allowance", "edited_copies_allowance")
COLUMNS = (*_MEASURES, *(f"real_{name}" for name in _MEASURES), *_ALLOWANCES, "twins")

Key = tuple[str, int]  # a search's name, and a block's number


@dataclass(frozen=True)
class Inspection:
    training: Described
    held_out: Described
    samples: Described
    held_out_was_seen: bool
    pictures: Described | None = None  # one training image of each, if some have near copies
    left_out: Described | None = None  # further images that the model may have seen

    def columns(self, pipeline: Any) -> Any:
        """A PCollection of the columns, with no class. No worker holds all training images."""
        known = self.training + self.held_out if self.held_out_was_seen else self.training
        known = known + self.left_out if self.left_out else known
        searches = {"samples": (self.samples, known), "real": (self.held_out, self.training)}
        if self.pictures:
            searches |= {
                f"{name}_pictures": (one[0], self.pictures) for name, one in searches.items()
            }
        jobs = [
            ((name, number), queries, some)
            for name, (images, among) in searches.items()
            for (number, queries), some in itertools.product(
                enumerate(images.blocks()), among.blocks()
            )
        ]
        nearest = beam.pvalue.AsDict(over_jobs(pipeline, "Nearest", jobs, _search))
        edited = beam.pvalue.AsDict(over_jobs(pipeline, "Edited", self._edit_jobs(), _shortlist))
        listed = pipeline | "ListInspection" >> beam.Create([self])
        return listed | "Inspect" >> beam.Map(Inspection._columns, nearest, edited)

    def _edit_jobs(self) -> list[tuple[str, Described, Described]]:
        training = self.pictures or self.training
        known = training + self.held_out if self.held_out_was_seen else training
        searches = ("samples", self.samples, known), ("real", self.held_out, training)
        return [(name, images, some) for name, images, among in searches for some in among.blocks()]

    def _columns(
        self, nearest: Mapping[Key, Nearest], edited: Mapping[str, Shortlist]
    ) -> tuple[Columns, str]:
        """One value per image, or a single one for what only a whole set has."""

        def joined(name: str) -> np.ndarray:
            return np.concatenate(
                [nearest[key].values for key in sorted(nearest) if key[0] == name]
            )

        of_samples, of_real = joined("samples"), joined("real")
        if self.pictures:  # ten frames of one scene would be all of a copy's neighbours
            of_samples[:, -1] = joined("samples_pictures")[:, -1]
            of_real[:, -1] = joined("real_pictures")[:, -1]
        copies = memorization.find(
            memorization.closeness(of_samples), memorization.closeness(of_real)
        )
        after_edits = (edited[name].nearest(memorization.RANK) for name in ("samples", "real"))
        of_edited, of_edited_real = map(memorization.closeness, after_edits)
        # Where one picture comes in several colours, as emoji do, a new colour is a new image.
        variants = memorization.find(of_edited, of_edited_real, twins_count=True)
        columns = {"twins": memorization.has_twin(memorization.closeness(of_real))}
        for name, found in (("copies", copies), ("edited_copies", variants)):
            columns |= {
                name: found.samples,
                f"real_{name}": np.array([found.expected]),
                f"{name}_allowance": np.array([found.allowance]),
            }

        regions = Regions(self.training.pick("thumbnails", mapped(len(self.training))))
        contrast, detail = map(self.training.read, ("contrast", "detail"))
        palette = _palette(self.training)
        for prefix, images, distances in (
            ("", self.samples, of_samples),
            ("real_", self.held_out, of_real),
        ):
            junk = pixels.far(distances[:, -1], of_real[:, -1])
            junk |= pixels.flat(images.read("contrast"), contrast)
            junk |= pixels.grainy(images.read("detail"), detail)
            thinnest = regions.thinnest(images.read("thumbnails"))
            columns |= {
                f"{prefix}junk": junk,
                f"{prefix}blurred": pixels.blurred(images.read("detail"), detail),
                f"{prefix}color_shift": np.array([pixels.colour_excess(_palette(images), palette)]),
                f"{prefix}thinnest_region": np.array([thinnest]),
            }
        return columns, ""


def _search(job: tuple[Key, Described, Described]) -> Iterator[tuple[Key, Nearest]]:
    key, queries, known = job
    yield key, memorization.distances_to(known.read("thumbnails"), queries.read("thumbnails"))


def _shortlist(job: tuple[str, Described, Described]) -> Iterator[tuple[str, Shortlist]]:
    name, images, known = job
    rows = np.random.default_rng(0).permutation(len(images))[: edited_copies.IMAGES]
    yield name, edited_copies.shortlist(known.read("thumbnails"), images.pick("thumbnails", rows))


def _palette(images: Described) -> np.ndarray:
    return np.sum([some.sum(0, np.float64) for some in images.parts("palettes")], 0) / len(images)
