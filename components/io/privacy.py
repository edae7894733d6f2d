"""What may leave the work folder: counts, but no image's name, picture or hash."""

import re
from collections import Counter
from typing import Any

from components.io import storage
from trainer.common.names import WITHHELD, withheld

PAGE = "report.html"
# The page marks such a picture with the class `real`. Before 0.3.0 only its title told.
_TITLES = (
    b"Real|Real images|A real image, close up|The mean real image"
    b"|A sample and its nearest training image"
)
_REAL = re.compile(rb'<img class="pixels(?: real"|" alt="(?:%b)")[^>]*>' % _TITLES)
_SKIPPED_FILES = re.compile(r"<details[^>]*><summary>Skipped files.*?</details>", re.S)


def without_names(value: Any) -> Any:
    """Returns a copy of JSON values, such as a run's record, with the images' names withheld."""
    if isinstance(value, str):
        return withheld(value)
    if isinstance(value, list | tuple):
        return [without_names(one) for one in value]
    if not isinstance(value, dict):
        return value
    kept = dict(value)
    if isinstance(patterns := value.get("exclude"), list | tuple):  # these may name files
        kept["exclude"] = [WITHHELD] * len(patterns)
    if isinstance(files := value.get("skipped"), list) and files:
        kept |= {"skipped": [], "skip_counts": skip_counts(files)}
    if isinstance(value.get("copies"), list):  # such a seed would draw a training image
        kept["copies"] = []
    return {key: without_names(one) for key, one in kept.items()}


def skip_counts(files: list[dict[str, str]]) -> dict[str, int]:
    """Returns the number of skipped files for each reason, the commonest first."""
    reasons = (re.sub("^duplicate of .*", "duplicate", one["reason"], flags=re.S) for one in files)
    return dict(Counter(map(withheld, reasons)).most_common())


def without_real_images(page: bytes) -> bytes:
    """Returns a report's HTML with a note in place of each picture of real images."""
    return _REAL.sub(b'<span class="aside">Left out: it shows a real image.</span>', page)


def shows_real_images(path: str) -> bool:
    """Returns whether the report at `path` holds a picture of real images."""
    return storage.is_file(path) and bool(_REAL.search(storage.read(path)))


def copy_report(source: str, target: str) -> None:
    """Copies a report without its real images and its file names."""
    page = without_real_images(storage.read(source)).decode(errors="replace")
    storage.write(target, withheld(_SKIPPED_FILES.sub("", page)).encode())
