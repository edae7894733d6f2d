"""The run's report: one HTML file that loads nothing from outside."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from pipeline.report import wording
from trainer import pictures


def render(name: str, record: dict[str, Any], grids: Mapping[str, np.ndarray]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    encoded = {
        title: base64.b64encode(pictures.png(grid)).decode() for title, grid in grids.items()
    }
    template = environment.get_template("page.html")
    return template.render(name=name, run=record, grids=encoded, wording=wording)
