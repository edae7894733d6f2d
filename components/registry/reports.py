"""A report as the serving folder keeps it: without its pictures of the data."""

import re

from components.io import storage

PAGE = "report.html"

# The page marks such a picture with the class `real`. Before 0.3.0 only its title told.
_TITLES = (
    b"Real|Real images|A real image, close up|The mean real image"
    b"|A sample and its nearest training image"
)
_REAL = re.compile(rb'<img class="pixels(?: real"|" alt="(?:%b)")[^>]*>' % _TITLES)


def without_data(page: bytes) -> bytes:
    return _REAL.sub(b'<span class="aside">Left out: it shows a real image.</span>', page)


def shows_data(path: str) -> bool:
    return storage.is_file(path) and bool(_REAL.search(storage.read(path)))


def copy(source: str, target: str) -> None:
    storage.write(target, without_data(storage.read(source)))
