"""Looks at samples' pixels for junk, blur, missing parts of the data and copies.

Held-out images go through the same tests. Their scores, named `real_…`, set the default limits.
"""

from dataclasses import dataclass

import numpy as np

from components.evaluator.describe import Described
from components.evaluator.evidence import Pixels
from components.evaluator.maths import copying, outliers
from components.evaluator.maths.pairwise import Columns
from components.evaluator.maths.regions import Regions

_MEASURES = Pixels._fields
COLUMNS = (*_MEASURES, *(f"real_{name}" for name in _MEASURES), "copies_allowance", "twins")


@dataclass(frozen=True)
class Inspection:
    training: Described
    held_out: Described
    samples: Described
    held_out_was_seen: bool

    def columns(self) -> Columns:
        """One value per image, or a single one for what only a whole set has."""
        training, held_out, samples = (
            images.read("thumbnails") for images in (self.training, self.held_out, self.samples)
        )
        known = np.concatenate([training, held_out]) if self.held_out_was_seen else training
        of_samples = copying.distances_to(known, samples)
        of_real = copying.distances_to(training, held_out)
        copies = copying.find(copying.closeness(of_samples), copying.closeness(of_real))
        columns = {
            "copies": copies.samples,
            "real_copies": np.array([copies.expected]),
            "copies_allowance": np.array([copies.allowance]),
            "twins": copying.has_twin(copying.closeness(of_real)),
        }

        regions = Regions(training)
        contrast, detail, palettes = map(self.training.read, ("contrast", "detail", "palettes"))
        for prefix, images, thumbnails, distances in (
            ("", self.samples, samples, of_samples),
            ("real_", self.held_out, held_out, of_real),
        ):
            junk = outliers.far(distances[:, -1], of_real[:, -1])
            junk |= outliers.flat(images.read("contrast"), contrast)
            junk |= outliers.grainy(images.read("detail"), detail)
            shift = outliers.colour_excess(images.read("palettes"), palettes)
            columns |= {
                f"{prefix}junk": junk,
                f"{prefix}blurred": outliers.blurred(images.read("detail"), detail),
                f"{prefix}color_shift": np.array([shift]),
                f"{prefix}thinnest_region": np.array([regions.thinnest(thumbnails)]),
            }
        return columns
