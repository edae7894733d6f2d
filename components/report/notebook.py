"""Results as a notebook's cell shows them."""

from typing import TYPE_CHECKING

from components import storage
from components.report import templates
from components.results import Judgement, Result, RunRecord
from trainer import pictures

if TYPE_CHECKING:
    import numpy as np

_MOST_SAMPLES_SHOWN = 64


def render(macro: str, result: Result, picture: bytes | None = None) -> str:
    values = {"macro": macro, "result": result, "picture": picture, "grid": _grid}
    return templates.render("notebook.html", **values).decode()


def judgement(result: Judgement) -> str:
    grid = result.sample_grid if isinstance(result, RunRecord) else None
    picture = storage.read(grid) if grid and storage.is_file(grid) else None
    return render("Judgement", result, picture)


def _grid(pixels: "np.ndarray") -> bytes:
    return pictures.png(pictures.grid(pixels[:_MOST_SAMPLES_SHOWN]))
