"""Fills in this folder's pages. All text is escaped, and all pictures are embedded."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from components.report import wording


def _embedded(content: bytes) -> str:
    kind = "png" if content.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render(name: str, /, **values: Any) -> bytes:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"embedded": _embedded, "figure": wording.figure, "n": "{:,}".format}
    page = environment.get_template(name).render(wording=wording, **values)
    return page.encode(errors="replace")  # a file's name need not be valid Unicode
