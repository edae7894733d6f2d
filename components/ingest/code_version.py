"""What caches of decoded and transformed images are keyed by, beside the files themselves."""

import functools
import hashlib
from importlib.metadata import version
from pathlib import Path

_SOURCES = ("ingest/**/*.py", "transform/**/*.py", "io/image_records.py", "io/text.py")
_LIBRARIES = ("pillow", "pi-heif", "numpy", "tifffile")


@functools.cache
def digest(components: Path = Path(__file__).parents[1]) -> str:
    """Returns a hash of the decoding and transforming code, and of its libraries' versions.

    The code changes far more often than its version number.
    """
    content = hashlib.sha256(ascii(list(map(version, _LIBRARIES))).encode())
    for path in sorted(path for pattern in _SOURCES for path in components.glob(pattern)):
        content.update(path.read_bytes())
    return content.hexdigest()[:20]
