"""Fills in a page. All text is escaped, and all pictures are embedded."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from components.io.text import figure, minute


def _embedded(content: bytes) -> str:
    kind = "png" if content.startswith(b"\x89PNG") else "svg+xml"
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def render(page: Path, /, **values: Any) -> bytes:
    """Fills in a Jinja template with these values, and returns the page's bytes."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(page.parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "embedded": _embedded,
        "figure": figure,
        "minute": minute,
        "n": "{:,}".format,
    }
    text = environment.get_template(page.name).render(**values)
    return text.encode(errors="replace")  # a file's name need not be valid Unicode
